# The mathematics of one element, written once for all targets.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "expr",
    srcs = ["scalar_op.cc"],
    hdrs = [
        "expr.h",
        "scalar_op.h",
    ],
    deps = [
        "//abi:dtype",
        "@conda//:absl",
    ],
)

cc_library(
    name = "lower_op",
    srcs = [
        "coefficients.h",
        "elementary.cc",
        "elementary.h",
        "lower_op.cc",
        "term.cc",
    ],
    hdrs = [
        "lower_op.h",
        "term.h",
    ],
    deps = [
        ":expr",
        "//compiler/graph",
        "@conda//:absl",
    ],
)

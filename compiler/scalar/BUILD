# The mathematics of one element, written once for all targets.

load("//bazel:unity.bzl", "unity")

package(default_visibility = [
    "//:testing",
    "//compiler:__subpackages__",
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
    srcs = unity(
        "lower_op",
        [
            "coefficients.h",
            "elementary.h",
            "elementary_exp.cc",
            "elementary_log.cc",
            "elementary_trig.cc",
            "float_math.cc",
            "float_math.h",
            "integer_math.cc",
            "integer_math.h",
            "lower_op.cc",
            "term.cc",
        ],
    ),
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

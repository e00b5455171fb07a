# From a graph to kernels: what is computed together, for any target.

package(default_visibility = [
    "//:testing",
    "//compiler:__subpackages__",
])

cc_library(
    name = "kernel",
    srcs = [
        "formulas.cc",
        "kernel.cc",
        "stages.cc",
    ],
    hdrs = [
        "formulas.h",
        "kernel.h",
        "policy.h",
        "stages.h",
    ],
    deps = [
        "//abi:artifact",
        "//abi:dtype",
        "//compiler/graph",
        "//compiler/scalar:expr",
        "@conda//:absl",
    ],
)

cc_library(
    name = "index_map",
    srcs = ["index_map.cc"],
    hdrs = ["index_map.h"],
    deps = [
        "//compiler/graph",
        "@conda//:absl",
    ],
)

cc_library(
    name = "fuse",
    srcs = [
        "assignments.cc",
        "assignments.h",
        "fuse.cc",
        "grouping.cc",
        "grouping.h",
        "inlining.cc",
        "inlining.h",
        "kernel_builder.cc",
        "kernel_builder.h",
    ],
    hdrs = ["fuse.h"],
    deps = [
        ":index_map",
        ":kernel",
        "//compiler/graph",
        "//compiler/interpreter:element",
        "//compiler/scalar:lower_op",
        "@conda//:absl",
    ],
)

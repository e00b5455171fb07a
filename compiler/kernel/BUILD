# The kernel IR.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "kernel",
    srcs = unity(
        "kernel",
        glob(["*.cc"]),
    ),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
    ],
    deps = [
        "//abi:artifact",
        "//abi:dtype",
        "//compiler/graph",
        "//compiler/scalar:expr",
        "@conda//:absl",
    ],
)

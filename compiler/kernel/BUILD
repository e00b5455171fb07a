# The kernel IR.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "kernel",
    srcs = unity(
        name = "kernel",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
    ],
    deps = [
        "//abi",
        "//compiler/graph",
        "//compiler/scalar",
        "@conda//:absl",
    ],
)

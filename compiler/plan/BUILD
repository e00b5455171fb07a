# From kernels to an artifact's launch plan, for any target.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "plan",
    srcs = unity(
        name = "plan",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
    ],
    deps = [
        "//abi",
        "//base:inline",
        "//compiler/graph",
        "//compiler/kernel",
        "//compiler/loop",
        "@conda//:absl",
    ],
)

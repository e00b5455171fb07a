# From a graph to kernels: what is computed together, for any target.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "fusion",
    srcs = unity(
        name = "fusion",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
    ],
    deps = [
        "//compiler/graph",
        "//compiler/interpreter",
        "//compiler/kernel",
        "//compiler/scalar",
        "@conda//:absl",
    ],
)

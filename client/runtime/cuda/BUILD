# The runtime for NVIDIA GPUs. Like its parent, it needs only the standard library and POSIX.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "cuda",
    srcs = unity(
        name = "cuda",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = ["//visibility:public"],
    deps = [
        "//abi",
        "//base:inline",
        "//client/runtime",
    ],
)

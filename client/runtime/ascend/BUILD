# The simulator of Ascend's vector cores. Like its parent, it needs only the standard library.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "ascend",
    srcs = unity(
        name = "ascend",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    # A tile's bytes are read as several types, and its loops are worth vectorising.
    copts = [
        "-O3",
        "-fno-strict-aliasing",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//abi",
        "//base:inline",
        "//client/runtime",
    ],
)

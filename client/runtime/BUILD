# Loads, checks and launches kernels. It needs only the C++ standard library and POSIX, so it can
# live in a process that has loaded another protobuf, Abseil or LLVM.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "runtime",
    srcs = unity(
        name = "runtime",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-pthread",
        "-ldl",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//abi",
        "//base:inline",
    ],
)

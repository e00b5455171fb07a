load("//bazel:unity.bzl", "unity")

cc_library(
    name = "ascend",
    srcs = unity(
        name = "ascend",
        srcs = glob(["**/*.cc"]),
    ),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//:testing",
        "//compiler/backends:__pkg__",
    ],
    deps = [
        "//abi",
        "//base:inline",
        "//compiler/backends:backend",
        "//compiler/graph",
        "//compiler/kernel",
        "//compiler/plan",
        "//compiler/scalar",
        "//compiler/target",
        "@conda//:absl",
    ],
)

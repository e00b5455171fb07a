load("//bazel:unity.bzl", "unity")

cc_library(
    name = "cuda",
    srcs = unity(
        name = "cuda",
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
        "//compiler/fusion",
        "//compiler/graph",
        "//compiler/kernel",
        "//compiler/llvm",
        "//compiler/loop",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
        "@conda//:llvm",
    ],
)

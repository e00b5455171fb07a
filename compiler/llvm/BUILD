# What the back ends that use LLVM share. Only this package and their emitters see its types.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "llvm",
    srcs = unity(
        name = "llvm",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler/backends:__subpackages__"],
    deps = [
        "//abi",
        "//base:inline",
        "//compiler/loop",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
        "@conda//:llvm",
    ],
)

# Reads MindSpore's graph-kernel requests.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "mindspore",
    srcs = unity(
        name = "mindspore",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler/import:__pkg__"],
    deps = [
        "//base:inline",
        "//compiler/graph",
        "//compiler/ops",
        "@conda//:absl",
        "@conda//:json",
    ],
)

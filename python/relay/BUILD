load("//bazel:unity.bzl", "unity")

cc_library(
    name = "relay",
    srcs = unity(
        name = "relay",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//cli:__pkg__"],
    deps = [
        "//base",
        "//client",
        "//client/library",
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/import",
        "//compiler/ops",
        "@conda//:absl",
    ],
)

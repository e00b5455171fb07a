load("//bazel:unity.bzl", "unity")

cc_binary(
    name = "opkiln",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":cli",
        "//base",
        "//client",
        "//python/relay",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

# Only binding.cc and reference.cc read graphs. All other commands leave that to the server.
cc_library(
    name = "cli",
    srcs = unity(
        name = "cli",
        srcs = glob(
            ["*.cc"],
            exclude = ["main.cc"],
        ),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//tools:__pkg__",
    ],
    deps = [
        "//abi",
        "//base",
        "//bundle",
        "//client",
        "//client/library",
        "//client/runtime",
        "//client/runtime/ascend",
        "//client/runtime/cuda",
        "//compiler/graph",
        "//compiler/import",
        "//compiler/interpreter",
        "//proto:service",
        "@conda//:absl",
        "@conda//:json",
        "@conda//:protobuf",
    ],
)

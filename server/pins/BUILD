# Sets of requests whose kernels stay in the cache.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "pins",
    srcs = unity(
        name = "pins",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//server:__pkg__",
        "//server/cluster:__pkg__",
        "//server/rpc:__pkg__",
    ],
    deps = [
        "//base",
        "//bundle",
        "//cache",
        "//proto:bundle",
        "//server/jobs",
        "//server/telemetry",
        "@conda//:absl",
    ],
)

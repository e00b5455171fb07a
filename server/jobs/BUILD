# From a request to a queued job, and from its result to the cache.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "jobs",
    srcs = unity(
        name = "jobs",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//server:__pkg__",
        "//server/cluster:__pkg__",
        "//server/pins:__pkg__",
        "//server/pool:__pkg__",
        "//server/rpc:__pkg__",
        "//server/worker:__pkg__",
    ],
    deps = [
        "//abi",
        "//base",
        "//cache:store",
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/import",
        "//compiler/ops",
        "//compiler/target",
        "//proto:service",
        "//proto:worker",
        "//server/telemetry",
        "@conda//:absl",
        "@conda//:utf8",
    ],
)

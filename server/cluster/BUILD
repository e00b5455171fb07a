# What joins servers and workers through Valkey. docs/cluster.md describes it.

load("//bazel:unity.bzl", "unity")

# A library of their own, so that a worker does not load RocksDB.
SHARED = [
    "options",
    "queue",
    "signing",
    "valkey",
]

cc_library(
    name = "queue",
    srcs = unity(
        name = "queue",
        srcs = [name + ".cc" for name in SHARED],
    ),
    hdrs = [name + ".h" for name in SHARED],
    visibility = ["//server/worker:__pkg__"],
    deps = [
        "//base",
        "//proto:cluster",
        "//server/jobs",
        "@conda//:absl",
        "@conda//:hiredis",
        "@conda//:ssl",
    ],
)

cc_library(
    name = "cluster",
    srcs = unity(
        name = "cluster",
        srcs = glob(
            ["*.cc"],
            exclude = [name + ".cc" for name in SHARED],
        ),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [name + ".h" for name in SHARED],
    ),
    visibility = [
        "//server:__pkg__",
        "//server/rpc:__pkg__",
    ],
    deps = [
        ":queue",
        "//base",
        "//server/jobs",
        "//server/pins",
        "//server/telemetry",
    ],
)

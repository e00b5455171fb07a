# The program, its settings and its wiring. Visibility lets each folder use only those below it:
#
#   http, rpc, worker  ->  auth, cluster, pool  ->  pins  ->  jobs  ->  telemetry

load("//bazel:unity.bzl", "unity")

cc_binary(
    name = "opkiln-server",
    srcs = ["main.cc"],
    data = ["//server/worker:opkiln-worker"],
    visibility = ["//visibility:public"],
    deps = [
        ":server",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "server",
    srcs = unity(
        name = "server",
        srcs = [
            "server.cc",
            "settings.cc",
            "status_monitor.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:testing"],
    deps = [
        "//base",
        "//cache",
        "//server/auth",
        "//server/cluster",
        "//server/http",
        "//server/jobs",
        "//server/pins",
        "//server/pool",
        "//server/rpc",
        "//server/telemetry",
        "//server/worker:assembler",
        "//server/worker:fingerprint",
        "@conda//:absl",
    ],
)

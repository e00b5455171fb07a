# Logs and metrics. It depends on no other part of the server.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "telemetry",
    srcs = unity(
        name = "telemetry",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//server:__subpackages__",
    ],
    deps = [
        "//cache:store",
        "//proto:service",
        "@conda//:absl",
        "@conda//:json",
        "@conda//:prometheus",
    ],
)

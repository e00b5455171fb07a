# Local worker processes.

load("//bazel:unity.bzl", "unity")

package(default_visibility = [
    "//:testing",
    "//server:__pkg__",
    "//server/worker:__pkg__",
])

cc_library(
    name = "channel",
    srcs = ["channel.cc"],
    hdrs = ["channel.h"],
    deps = [
        "//base",
        "@conda//:absl",
    ],
)

cc_library(
    name = "pool",
    srcs = unity(
        name = "pool",
        srcs = glob(
            ["*.cc"],
            exclude = ["channel.cc"],
        ),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["channel.h"],
    ),
    deps = [
        ":channel",
        "//base",
        "//proto:worker",
        "//server/jobs",
        "//server/telemetry",
        "@conda//:absl",
    ],
)

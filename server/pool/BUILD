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
        "//base:file_descriptor",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "pool",
    srcs = unity(
        "pool",
        glob(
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
        "//base:arithmetic",
        "//base:file",
        "//base:file_descriptor",
        "//base:process",
        "//base:status_macros",
        "//proto:worker",
        "//server/jobs",
        "//server/telemetry",
        "@conda//:absl",
    ],
)

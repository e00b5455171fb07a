load("//bazel:unity.bzl", "unity")

cc_library(
    name = "relay",
    srcs = unity(
        "relay",
        glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//cli:__pkg__"],
    deps = [
        "//base",
        "//client",
        "@conda//:absl",
    ],
)

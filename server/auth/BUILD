# Who a caller is, and what it may do.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "auth",
    srcs = unity(
        name = "auth",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//server:__pkg__",
        "//server/rpc:__pkg__",
    ],
    deps = [
        "//base",
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:grpc",
    ],
)

# The gRPC services, and how connections reach them.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    visibility = ["//server/http:__pkg__"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "rpc",
    srcs = unity(
        name = "rpc",
        srcs = glob(
            ["*.cc"],
            exclude = ["address.cc"],
        ),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["address.h"],
    ),
    visibility = [
        "//:testing",
        "//server:__pkg__",
    ],
    deps = [
        ":address",
        "//abi",
        "//base",
        "//bundle",
        "//cache",
        "//compiler/graph",
        "//compiler/import",
        "//compiler/ops",
        "//compiler/target",
        "//proto:admin_grpc",
        "//proto:service_grpc",
        "//server/auth",
        "//server/cluster",
        "//server/jobs",
        "//server/pins",
        "//server/telemetry",
        "@conda//:absl",
        "@conda//:grpc_reflection",
    ],
)

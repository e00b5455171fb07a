# The C++ client library. It knows nothing of graphs: importers run in the server.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "client",
    srcs = unity(
        name = "client",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//abi",
        "//base",
        "//bundle",
        "//client/runtime",
        "//proto:admin",
        "//proto:admin_grpc",
        "//proto:bundle",
        "//proto:service",
        "//proto:service_grpc",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:json",
    ],
)

# The C++ client library. It knows nothing of graphs: importers run in the server.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "client",
    srcs = unity(
        "client",
        glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//abi:artifact",
        "//abi:dtype",
        "//base:file",
        "//base:file_descriptor",
        "//base:sha256",
        "//base:status_macros",
        "//base:system_roots",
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

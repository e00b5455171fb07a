load("//bazel:proto.bzl", "proto_cc_library")

package(default_visibility = ["//visibility:public"])

proto_cc_library(
    name = "graph",
    src = "opkiln/v1/graph.proto",
)

proto_cc_library(
    name = "service",
    src = "opkiln/v1/service.proto",
    deps = [":graph"],
)

proto_cc_library(
    name = "service_grpc",
    src = "opkiln/v1/service.proto",
    grpc = True,
    deps = [":service"],
)

proto_cc_library(
    name = "worker",
    src = "opkiln/v1/worker.proto",
    visibility = [
        "//:testing",
        "//server:__subpackages__",
    ],
    deps = [":service"],
)

proto_cc_library(
    name = "admin",
    src = "opkiln/v1/admin.proto",
    deps = [":service"],
)

proto_cc_library(
    name = "admin_grpc",
    src = "opkiln/v1/admin.proto",
    grpc = True,
    deps = [":admin"],
)

proto_cc_library(
    name = "bundle",
    src = "opkiln/v1/bundle.proto",
    deps = [":service"],
)

proto_cc_library(
    name = "cluster",
    src = "opkiln/v1/cluster.proto",
    visibility = [
        "//:testing",
        "//server:__subpackages__",
    ],
    deps = [":worker"],
)

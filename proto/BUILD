load("//bazel:proto.bzl", "proto_cc_library")

proto_cc_library(
    name = "graph",
    src = "opkiln/v1/graph.proto",
    visibility = ["//visibility:public"],
)

proto_cc_library(
    name = "service",
    src = "opkiln/v1/service.proto",
    imports = ["opkiln/v1/graph.proto"],
    visibility = ["//visibility:public"],
    deps = [":graph"],
)

proto_cc_library(
    name = "service_grpc",
    src = "opkiln/v1/service.proto",
    grpc = True,
    imports = ["opkiln/v1/graph.proto"],
    visibility = ["//visibility:public"],
    deps = [":service"],
)

proto_cc_library(
    name = "worker",
    src = "opkiln/v1/worker.proto",
    imports = [
        "opkiln/v1/graph.proto",
        "opkiln/v1/service.proto",
    ],
    visibility = [
        "//:testing",
        "//server:__subpackages__",
    ],
    deps = [":service"],
)

proto_cc_library(
    name = "admin",
    src = "opkiln/v1/admin.proto",
    imports = [
        "opkiln/v1/graph.proto",
        "opkiln/v1/service.proto",
    ],
    visibility = ["//visibility:public"],
    deps = [":service"],
)

proto_cc_library(
    name = "admin_grpc",
    src = "opkiln/v1/admin.proto",
    grpc = True,
    imports = [
        "opkiln/v1/graph.proto",
        "opkiln/v1/service.proto",
    ],
    visibility = ["//visibility:public"],
    deps = [":admin"],
)

proto_cc_library(
    name = "bundle",
    src = "opkiln/v1/bundle.proto",
    imports = [
        "opkiln/v1/graph.proto",
        "opkiln/v1/service.proto",
    ],
    visibility = ["//visibility:public"],
    deps = [":service"],
)

proto_cc_library(
    name = "cluster",
    src = "opkiln/v1/cluster.proto",
    imports = [
        "opkiln/v1/graph.proto",
        "opkiln/v1/service.proto",
        "opkiln/v1/worker.proto",
    ],
    visibility = [
        "//:testing",
        "//server:__subpackages__",
    ],
    deps = [":worker"],
)

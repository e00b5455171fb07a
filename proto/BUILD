load("//bazel:proto.bzl", "proto_cc_library")

proto_cc_library(
    name = "graph",
    src = "opkiln/v1/graph.proto",
    visibility = ["//visibility:public"],
)

load("//bazel:unity.bzl", "unity")

USERS = [
    "//cli:__subpackages__",
    "//compiler:__subpackages__",
    "//server:__subpackages__",
    "//:testing",
]

cc_library(
    name = "import",
    srcs = ["import.cc"],
    hdrs = ["import.h"],
    visibility = USERS,
    deps = [
        ":bounded_parse",
        ":graph_proto",
        "//base:status_macros",
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/import/mindspore",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "graph_proto",
    srcs = unity(
        "graph_proto",
        [
            "graph_proto.cc",
            "node_reader.cc",
            "node_reader.h",
        ],
    ),
    hdrs = ["graph_proto.h"],
    visibility = USERS,
    deps = [
        "//base:status_macros",
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/ops",
        "//proto:graph",
        "@conda//:absl",
    ],
)

cc_library(
    name = "bounded_parse",
    srcs = ["bounded_parse.cc"],
    hdrs = ["bounded_parse.h"],
    visibility = USERS,
    deps = [
        "//compiler/graph",
        "@conda//:protobuf",
    ],
)

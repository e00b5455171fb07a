# The C++ client library. It knows nothing of graphs: importers run in the server.

package(default_visibility = [
    "//client/cli:__pkg__",
    "//tests:__subpackages__",
])

cc_library(
    name = "client",
    srcs = [
        "client.cc",
        "connection.cc",
        "graph_source.cc",
        "kernel.cc",
        "user_server.cc",
    ],
    hdrs = [
        "client.h",
        "connection.h",
        "graph_source.h",
        "kernel.h",
        "user_server.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":daemon",
        ":file",
        ":home",
        "//abi:artifact",
        "//abi:dtype",
        "//base:file_descriptor",
        "//base:sha256",
        "//base:status_macros",
        "//client/runtime",
        "//proto:service",
        "//proto:service_grpc",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "daemon",
    srcs = ["daemon.cc"],
    hdrs = ["daemon.h"],
    deps = [
        ":file",
        "//base:file_descriptor",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = [
        "//base:file_descriptor",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "home",
    srcs = ["home.cc"],
    hdrs = ["home.h"],
    deps = [
        "//base:file_descriptor",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

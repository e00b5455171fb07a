# The C++ client library. It knows nothing of graphs: importers run in the server.

package(default_visibility = [
    "//:testing",
    "//cli:__pkg__",
    "//python/relay:__pkg__",
])

cc_library(
    name = "client",
    srcs = [
        "admin.cc",
        "batch.cc",
        "batch.h",
        "bundle_index.cc",
        "bundle_index.h",
        "client.cc",
        "connection.cc",
        "folder_bound.cc",
        "folder_bound.h",
        "graph_source.cc",
        "kernel.cc",
        "kernel_file.cc",
        "link.cc",
        "link.h",
        "local_cache.cc",
        "local_cache.h",
        "messages.cc",
        "messages.h",
        "user_server.cc",
    ],
    hdrs = [
        "admin.h",
        "client.h",
        "connection.h",
        "graph_source.h",
        "kernel.h",
        "kernel_file.h",
        "user_server.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":daemon",
        ":home",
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

cc_library(
    name = "daemon",
    srcs = ["daemon.cc"],
    hdrs = ["daemon.h"],
    deps = [
        "//base:file",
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

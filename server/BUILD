# The server. server.cc puts these layers together.

cc_binary(
    name = "opkiln-server",
    srcs = ["main.cc"],
    data = ["//server/worker:opkiln-worker"],
    visibility = ["//visibility:public"],
    deps = [
        ":server",
        ":settings",
        "//base:status_macros",
        "//client",
        "//server/worker:fingerprint",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "cache_key",
    srcs = ["cache_key.cc"],
    hdrs = ["cache_key.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//base:sha256",
        "@conda//:absl",
    ],
)

cc_library(
    name = "channel",
    srcs = ["channel.cc"],
    hdrs = ["channel.h"],
    visibility = [
        "//server/worker:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:file_descriptor",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "executor",
    hdrs = ["executor.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//proto:worker",
        "@conda//:absl",
    ],
)

cc_library(
    name = "grpc_frontend",
    srcs = ["grpc_frontend.cc"],
    hdrs = ["grpc_frontend.h"],
    deps = [
        ":address",
        ":handlers",
        ":lifetime",
        ":operator_list",
        ":prepare",
        ":thread_pool",
        ":wire_error",
        "//compiler/graph",
        "//proto:service_grpc",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:grpc_reflection",
    ],
)

cc_library(
    name = "handlers",
    srcs = ["handlers.cc"],
    hdrs = ["handlers.h"],
    deps = [
        ":executor",
        ":kernel_provider",
        ":lifetime",
        ":metrics",
        ":prepare",
        "//abi:artifact",
        "//cache:store",
        "//compiler/target",
        "//proto:service",
        "@conda//:absl",
    ],
)

cc_library(
    name = "kernel_provider",
    srcs = ["kernel_provider.cc"],
    hdrs = ["kernel_provider.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":executor",
        ":metrics",
        ":wire_error",
        "//base:sha256",
        "//cache:store",
        "@conda//:absl",
    ],
)

cc_library(
    name = "lifetime",
    srcs = ["lifetime.cc"],
    hdrs = ["lifetime.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "metered_store",
    srcs = ["metered_store.cc"],
    hdrs = ["metered_store.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":metrics",
        "//cache:store",
        "@conda//:absl",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "@conda//:absl",
        "@conda//:prometheus",
    ],
)

cc_library(
    name = "operator_list",
    srcs = ["operator_list.cc"],
    hdrs = ["operator_list.h"],
    deps = [
        "//compiler/ops",
        "//proto:service",
    ],
)

cc_library(
    name = "prepare",
    srcs = ["prepare.cc"],
    hdrs = ["prepare.h"],
    deps = [
        ":cache_key",
        "//abi:artifact",
        "//base:status_macros",
        "//compiler/graph",
        "//compiler/graph:canonical",
        "//compiler/import",
        "//compiler/import:graph_proto",
        "//compiler/target",
        "//proto:service",
        "//proto:worker",
        "@conda//:absl",
    ],
)

cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    deps = [
        ":address",
        ":grpc_frontend",
        ":handlers",
        ":kernel_provider",
        ":lifetime",
        ":metered_store",
        ":metrics",
        ":socket_claim",
        ":worker_pool",
        "//base:status_macros",
        "//cache:rocksdb_store",
        "//server/worker:fingerprint",
        "@conda//:absl",
    ],
)

cc_library(
    name = "settings",
    srcs = ["settings.cc"],
    hdrs = ["settings.h"],
    deps = [
        ":server",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "socket_claim",
    srcs = ["socket_claim.cc"],
    hdrs = ["socket_claim.h"],
    deps = [
        "//base:file_descriptor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "wire_error",
    srcs = ["wire_error.cc"],
    hdrs = ["wire_error.h"],
    visibility = [
        "//server/worker:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//proto:service",
        "@conda//:absl",
        "@conda//:utf8",
    ],
)

cc_library(
    name = "worker_pool",
    srcs = [
        "supervised_worker.cc",
        "supervised_worker.h",
        "worker_pool.cc",
        "worker_process.cc",
        "worker_process.h",
    ],
    hdrs = ["worker_pool.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":channel",
        ":executor",
        ":metrics",
        "//base:file_descriptor",
        "//base:status_macros",
        "//proto:worker",
        "@conda//:absl",
    ],
)

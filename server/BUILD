# The server. server.cc puts these layers together.

package(default_visibility = [
    "//:testing",
    "//server:__subpackages__",
])

cc_binary(
    name = "opkiln-server",
    srcs = ["main.cc"],
    data = ["//server/worker:opkiln-worker"],
    visibility = ["//visibility:public"],
    deps = [
        ":log",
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
    deps = ["@conda//:absl"],
)

cc_library(
    name = "assembler",
    srcs = ["assembler.cc"],
    hdrs = ["assembler.h"],
    deps = [
        "//base:file",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "cache_key",
    srcs = ["cache_key.cc"],
    hdrs = ["cache_key.h"],
    deps = [
        "//base:sha256",
        "//proto:worker",
        "@conda//:absl",
    ],
)

cc_library(
    name = "channel",
    srcs = ["channel.cc"],
    hdrs = ["channel.h"],
    deps = [
        "//base:file_descriptor",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "executor",
    hdrs = ["executor.h"],
    deps = [
        ":origin",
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
        ":local_user",
        ":tls",
        ":tls_files",
        ":unix_listener",
        "//base:status_macros",
        "//compiler/graph",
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
        ":log",
        ":metrics",
        ":pins",
        ":prepare",
        ":wire_error",
        "//abi:artifact",
        "//cache:disk_cache",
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
    deps = [
        ":executor",
        ":metrics",
        ":wire_error",
        "//base:sha256",
        "//cache:lru_map",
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
    deps = [
        ":origin",
        "//proto:service",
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
        "//base:sha256",
        "//base:status_macros",
        "//cache:lru_map",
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
        ":access",
        ":address",
        ":admin_service",
        ":compiler_service",
        ":grpc_frontend",
        ":handlers",
        ":kernel_provider",
        ":lifetime",
        ":log",
        ":metered_store",
        ":metrics",
        ":socket_claim",
        ":tls_files",
        ":worker_pool",
        "//base:periodic",
        "//base:status_macros",
        "//cache:disk_cache",
        "//cache:memory_tier",
        "//server/cluster:cluster_executor",
        "//server/cluster:notice_board",
        "//server/cluster:options",
        "//server/worker:fingerprint",
        "@conda//:absl",
    ],
)

cc_library(
    name = "settings",
    srcs = ["settings.cc"],
    hdrs = ["settings.h"],
    deps = [
        ":assembler",
        ":resources",
        ":server",
        "//base:file",
        "//base:status_macros",
        "//cache:disk_cache",
        "//server/cluster:options",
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
    deps = [
        ":fair_queue",
        "@conda//:absl",
    ],
)

cc_library(
    name = "wire_error",
    srcs = ["wire_error.cc"],
    hdrs = ["wire_error.h"],
    deps = [
        "//proto:service",
        "@conda//:absl",
        "@conda//:utf8",
    ],
)

cc_library(
    name = "worker_pool",
    srcs = [
        "worker_pool.cc",
    ],
    hdrs = ["worker_pool.h"],
    deps = [
        ":executor",
        ":metrics",
        ":supervised_worker",
        ":task_queue",
        "//base:file_descriptor",
        "//base:periodic",
        "//base:status_macros",
        "//proto:worker",
        "@conda//:absl",
    ],
)

cc_library(
    name = "supervised_worker",
    srcs = [
        "supervised_worker.cc",
        "worker_process.cc",
    ],
    hdrs = [
        "supervised_worker.h",
        "worker_process.h",
    ],
    deps = [
        ":channel",
        ":executor",
        ":log",
        ":metrics",
        "//base:file_descriptor",
        "//base:status_macros",
        "//proto:worker",
        "@conda//:absl",
    ],
)

cc_library(
    name = "origin",
    hdrs = ["origin.h"],
)

cc_library(
    name = "tls_files",
    hdrs = ["tls_files.h"],
)

cc_library(
    name = "fair_queue",
    hdrs = ["fair_queue.h"],
    deps = [
        ":origin",
        "@conda//:absl",
    ],
)

cc_library(
    name = "log",
    srcs = ["log.cc"],
    hdrs = ["log.h"],
    deps = [
        "@conda//:absl",
        "@conda//:json",
    ],
)

cc_library(
    name = "stockist",
    srcs = ["stockist.cc"],
    hdrs = ["stockist.h"],
    deps = [
        ":kernel_provider",
        ":origin",
        ":prepare",
        "//cache:store",
        "@conda//:absl",
    ],
)

cc_library(
    name = "pins",
    srcs = ["pins.cc"],
    hdrs = ["pins.h"],
    deps = [
        ":log",
        ":stockist",
        "//base:periodic",
        "//base:status_macros",
        "//bundle",
        "//cache:disk_cache",
        "//proto:bundle",
        "@conda//:absl",
    ],
)

cc_library(
    name = "access",
    srcs = ["access.cc"],
    hdrs = ["access.h"],
    deps = [
        "//base:sha256",
        "@conda//:absl",
    ],
)

cc_library(
    name = "gate",
    srcs = ["gate.cc"],
    hdrs = ["gate.h"],
    deps = [
        ":access",
        ":local_user",
        ":log",
        ":metrics",
        ":origin",
        ":wire_error",
        "//base:status_macros",
        "//proto:service",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "local_user",
    srcs = ["local_user.cc"],
    hdrs = ["local_user.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "unix_listener",
    srcs = ["unix_listener.cc"],
    hdrs = ["unix_listener.h"],
    deps = [
        "//base:file_descriptor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "admin_service",
    srcs = ["admin_service.cc"],
    hdrs = ["admin_service.h"],
    deps = [
        ":gate",
        ":lifetime",
        ":pins",
        ":stockist",
        "//abi:artifact_codec",
        "//base:sha256",
        "//base:status_macros",
        "//bundle",
        "//cache:disk_cache",
        "//cache:memory_tier",
        "//compiler/import:bounded_parse",
        "//proto:admin_grpc",
        "//server/cluster:notice_board",
        "@conda//:absl",
    ],
)

cc_library(
    name = "compiler_service",
    srcs = ["compiler_service.cc"],
    hdrs = ["compiler_service.h"],
    deps = [
        ":gate",
        ":handlers",
        ":lifetime",
        ":operator_list",
        ":prepare",
        ":thread_pool",
        "//compiler/import:bounded_parse",
        "//proto:service_grpc",
        "@conda//:absl",
    ],
)

cc_library(
    name = "resources",
    srcs = ["resources.cc"],
    hdrs = ["resources.h"],
    deps = [
        "//base:arithmetic",
        "//base:file",
        "@conda//:absl",
    ],
)

cc_library(
    name = "tls",
    srcs = ["tls.cc"],
    hdrs = ["tls.h"],
    deps = [
        ":tls_files",
        "//base:file",
        "//base:owned",
        "//base:status_macros",
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "task_queue",
    hdrs = ["task_queue.h"],
    deps = [
        ":executor",
        ":fair_queue",
        ":metrics",
        "@conda//:absl",
    ],
)

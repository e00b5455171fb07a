package(default_visibility = ["//:testing"])

cc_binary(
    name = "opkiln",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":commands",
        "//client",
        "//python/relay",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "commands",
    srcs = [
        "bench.cc",
        "cache.cc",
        "compile.cc",
        "explain.cc",
        "ops.cc",
        "report.cc",
        "report.h",
        "run.cc",
        "status.cc",
        "warm.cc",
    ],
    hdrs = ["commands.h"],
    deps = [
        ":binding",
        ":execution",
        ":graph_files",
        ":host_tensor",
        ":npy",
        ":reference",
        "//base:file",
        "//base:status_macros",
        "//client",
        "//client/runtime",
        "//proto:service",
        "@conda//:absl",
        "@conda//:json",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "execution",
    srcs = ["execution.cc"],
    hdrs = ["execution.h"],
    deps = [
        ":host_tensor",
        "//base:status_macros",
        "//client",
        "//client/runtime",
        "//client/runtime/ascend",
        "//client/runtime/cuda",
        "@conda//:absl",
    ],
)

cc_library(
    name = "host_tensor",
    srcs = ["host_tensor.cc"],
    hdrs = ["host_tensor.h"],
    deps = [
        "//abi:artifact",
        "//client",
        "//client/runtime",
        "@conda//:absl",
    ],
)

cc_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    deps = [
        "//abi:dtype",
        "//base:file",
        "//base:status_macros",
        "//client/runtime",
        "@conda//:absl",
    ],
)

# These two are the only parts of a client that read graphs.
cc_library(
    name = "binding",
    srcs = ["binding.cc"],
    hdrs = ["binding.h"],
    deps = [
        ":npy",
        "//base:status_macros",
        "//client",
        "//client/runtime",
        "//compiler/graph",
        "//compiler/import",
        "@conda//:absl",
    ],
)

cc_library(
    name = "reference",
    srcs = ["reference.cc"],
    hdrs = ["reference.h"],
    deps = [
        ":host_tensor",
        "//compiler/graph",
        "//compiler/interpreter",
        "@conda//:absl",
    ],
)

cc_library(
    name = "graph_files",
    srcs = ["graph_files.cc"],
    hdrs = ["graph_files.h"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:status_macros",
        "//client",
        "@conda//:absl",
    ],
)

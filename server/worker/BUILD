# The worker: the only program that links LLVM.

load("//bazel:fingerprint.bzl", "fingerprint")
load("//bazel:unity.bzl", "unity")

cc_binary(
    name = "opkiln-worker",
    srcs = unity(
        name = "opkiln-worker",
        srcs = [
            "main.cc",
            "queue_worker.cc",
            "queue_worker.h",
            "run_job.cc",
            "run_job.h",
        ],
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":assembler",
        ":fingerprint",
        "//abi",
        "//base",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/target",
        "//proto:worker",
        "//server/cluster:queue",
        "//server/jobs",
        "//server/pool",
        "//server/telemetry",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "assembler",
    srcs = ["assembler.cc"],
    hdrs = ["assembler.h"],
    visibility = ["//server:__pkg__"],
    deps = [
        "//base",
        "@conda//:absl",
    ],
)

# Everything between a request's bytes and an artifact's.
fingerprint(
    name = "fingerprint_literal",
    srcs = [
        "run_job.cc",
        "@conda//:llvm-config.h",
    ],
    out = "fingerprint.inc",
    deps = [
        ":assembler",
        "//abi",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/import",
    ],
)

cc_library(
    name = "fingerprint",
    srcs = [
        "fingerprint.cc",
        "fingerprint.inc",
    ],
    hdrs = ["fingerprint.h"],
    visibility = [
        "//:testing",
        "//server:__pkg__",
    ],
)

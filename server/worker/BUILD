# The worker: the only program that links LLVM.

load("//bazel:fingerprint.bzl", "fingerprint")

cc_binary(
    name = "opkiln-worker",
    srcs = [
        "main.cc",
        "run_job.cc",
        "run_job.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":fingerprint",
        "//abi:artifact_codec",
        "//abi:store_words",
        "//base:status_macros",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/target",
        "//proto:worker",
        "//server:assembler",
        "//server:channel",
        "//server:log",
        "//server:wire_error",
        "//server/cluster:queue_worker",
        "@conda//:absl",
        "@conda//:cli11",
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
        "//abi:artifact_codec",
        "//abi:store_words",
        "//compiler:compile",
        "//compiler/graph:canonical",
        "//compiler/graph:text",
        "//compiler/import",
        "//server:assembler",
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

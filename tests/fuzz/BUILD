# `./dev fuzz` builds the fuzzers with Clang.

cc_library(
    name = "targets",
    srcs = ["targets.cc"],
    hdrs = ["targets.h"],
    deps = [
        "//client/runtime",
        "//compiler/graph:canonical",
        "//compiler/graph:text",
        "//compiler/import",
        "@conda//:absl",
    ],
)

[
    cc_binary(
        name = name,
        srcs = ["entry.cc"],
        linkopts = ["-fsanitize=fuzzer"],
        local_defines = ["OPKILN_FUZZ_TARGET=" + name.title().replace("_", "")],
        tags = ["manual"],
        deps = [":targets"],
    )
    for name in [
        "text_form",
        "graph_kernel",
        "validator",
        "artifact_loader",
    ]
]

cc_binary(
    name = "to_message",
    srcs = ["to_message.cc"],
    deps = [
        "//compiler/import",
        "//compiler/import:graph_proto",
    ],
)

cc_test(
    name = "targets_test",
    size = "small",
    srcs = ["targets_test.cc"],
    data = ["//examples"],
    deps = [
        ":targets",
        "//abi:artifact_codec",
        "//base:file",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/import:graph_proto",
        "@conda//:gtest_main",
    ],
)

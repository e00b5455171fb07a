# `./dev fuzz` builds the fuzzers with Clang.

cc_library(
    name = "targets",
    srcs = ["targets.cc"],
    hdrs = ["targets.h"],
    deps = [
        "//client/runtime",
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
    deps = ["//compiler/import"],
)

cc_test(
    name = "targets_test",
    size = "small",
    srcs = ["targets_test.cc"],
    data = ["//examples"],
    deps = [
        ":targets",
        "//abi",
        "//base",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/import",
        "@conda//:gtest_main",
    ],
)

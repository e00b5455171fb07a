load("//bazel:unity.bzl", "unity")

cc_test(
    name = "ascend_test",
    size = "large",
    srcs = unity(
        "ascend_test",
        [
            "backend_test.cc",
            "simulated_chip.cc",
            "simulated_chip.h",
            "simulator_test.cc",
        ],
    ),
    deps = [
        "//abi:artifact",
        "//abi:artifact_codec",
        "//base:status_macros",
        "//client/runtime/ascend",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/interpreter",
        "//tests/compiler/harness:machine",
        "//tests/compiler/harness:random_graph",
        "//tests/compiler/kernels:machine_tests",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

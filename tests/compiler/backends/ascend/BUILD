load("//bazel:unity.bzl", "unity")

cc_test(
    name = "ascend_test",
    size = "large",
    srcs = unity(
        name = "ascend_test",
        srcs = glob([
            "**/*.cc",
            "**/*.h",
        ]),
    ),
    deps = [
        "//abi",
        "//base:inline",
        "//client/runtime/ascend",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/interpreter",
        "//tests/compiler/harness",
        "//tests/compiler/kernels:machine_tests",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

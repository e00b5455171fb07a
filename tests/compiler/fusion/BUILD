load("//bazel:unity.bzl", "unity")

cc_test(
    name = "fusion_test",
    size = "small",
    srcs = unity(
        name = "fusion_test",
        srcs = glob(["**/*.cc"]),
    ),
    deps = [
        "//abi",
        "//compiler:compile",
        "//compiler/backends:registry",
        "//compiler/backends/cpu",
        "//compiler/fusion",
        "//compiler/graph:text",
        "//compiler/kernel",
        "//compiler/passes",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

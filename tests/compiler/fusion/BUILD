load("//bazel:unity.bzl", "unity")

cc_test(
    name = "fusion_test",
    size = "small",
    srcs = unity(
        "fusion_test",
        [
            "fuse_test.cc",
            "index_map_test.cc",
        ],
    ),
    deps = [
        "//abi:device",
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

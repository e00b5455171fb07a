load("//bazel:unity.bzl", "unity")

cc_library(
    name = "samples",
    testonly = True,
    srcs = ["samples.cc"],
    hdrs = ["samples.h"],
    visibility = ["//tests/compiler:__subpackages__"],
    deps = [
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/interpreter",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

cc_test(
    name = "graph_test",
    size = "small",
    srcs = unity(
        name = "graph_test",
        srcs = [
            "canonical_test.cc",
            "extent_test.cc",
            "number_test.cc",
            "text_test.cc",
            "verify_test.cc",
        ],
    ),
    deps = [
        ":samples",
        "//compiler/graph",
        "//compiler/graph:text",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

# Tests that run generated code. Each back end instantiates all of them.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "machine_tests",
    testonly = True,
    srcs = unity(
        name = "machine_tests",
        srcs = [
            "attention_test.cc",
            "convolution_test.cc",
            "derived_extents_test.cc",
            "dynamic_test.cc",
            "elementary_test.cc",
            "indexing_test.cc",
            "integer_test.cc",
            "numerics_test.cc",
            "precondition_test.cc",
            "product_test.cc",
            "random_graph_test.cc",
            "shapes_test.cc",
            "sweep_test.cc",
            "update_test.cc",
        ],
    ),
    hdrs = ["machine_test.h"],
    visibility = ["//:testing"],
    deps = [
        "//compiler/graph:text",
        "//compiler/interpreter",
        "//tests/compiler/harness",
        "@conda//:absl",
        "@conda//:gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "cpu_test",
    size = "large",
    srcs = unity(
        name = "cpu_test",
        srcs = [
            "attention_schedules_test.cc",
            "code_size_test.cc",
            "convolution_schedules_test.cc",
            "cpu_machines.cc",
            "product_schedules_test.cc",
            "shared_object_test.cc",
            "tile_test.cc",
        ],
    ),
    deps = [
        ":machine_tests",
        "//base",
        "//compiler:compile",
        "//compiler/graph:text",
        "//tests/compiler/harness",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

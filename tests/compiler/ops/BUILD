load("//bazel:unity.bzl", "unity")

cc_test(
    name = "ops_test",
    size = "small",
    srcs = unity(
        name = "ops_test",
        srcs = glob(["*_test.cc"]),
    ),
    data = ["//docs:operators.md"],
    deps = [
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/ops",
        "//tests/compiler/graph:samples",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

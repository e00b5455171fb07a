load("//bazel:unity.bzl", "unity")

cc_test(
    name = "passes_test",
    size = "small",
    srcs = unity(
        name = "passes_test",
        srcs = glob(["*.cc"]),
    ),
    deps = [
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/passes",
        "//tests/compiler/graph:samples",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

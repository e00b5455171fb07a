load("//bazel:unity.bzl", "unity")

cc_test(
    name = "interpreter_test",
    size = "small",
    srcs = unity(
        name = "interpreter_test",
        srcs = glob(["**/*.cc"]),
    ),
    deps = [
        "//compiler/graph:text",
        "//compiler/interpreter",
        "//tests/compiler/graph:samples",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

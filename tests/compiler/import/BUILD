load("//bazel:unity.bzl", "unity")

cc_test(
    name = "import_test",
    size = "small",
    srcs = unity(
        name = "import_test",
        srcs = glob(["**/*.cc"]),
    ),
    data = ["//examples"],
    deps = [
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/import",
        "//tests/compiler/graph:samples",
        "@conda//:absl",
        "@conda//:gtest_main",
        "@conda//:protobuf",
    ],
)

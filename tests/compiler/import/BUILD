load("//bazel:unity.bzl", "unity")

cc_test(
    name = "import_test",
    size = "small",
    srcs = unity(
        "import_test",
        [
            "import_test.cc",
            "mindspore/graph_kernel_test.cc",
        ],
    ),
    data = ["//examples"],
    deps = [
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/import",
        "//compiler/import:graph_proto",
        "//tests/compiler/graph:samples",
        "@conda//:absl",
        "@conda//:gtest_main",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "ops_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    data = ["//docs:operators.md"],
    deps = [
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/ops",
        "//compiler/ops:reference",
        "//tests/compiler/graph:samples",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

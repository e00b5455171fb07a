cc_test(
    name = "ops_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/ops",
        "//tests/compiler/graph:samples",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

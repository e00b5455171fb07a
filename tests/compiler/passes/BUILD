cc_test(
    name = "passes_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/passes",
        "//tests/compiler/graph:samples",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

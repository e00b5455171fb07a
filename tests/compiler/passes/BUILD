cc_test(
    name = "passes_test",
    size = "small",
    srcs = [
        "decompose_test.cc",
        "fold_tables_test.cc",
        "lower_indexing_test.cc",
        "simplify_test.cc",
        "widen_test.cc",
    ],
    deps = [
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/passes",
        "//compiler/passes:decompose",
        "//compiler/passes:fold_tables",
        "//compiler/passes:lower_indexing",
        "//compiler/passes:simplify",
        "//compiler/passes:widen",
        "//tests/compiler/graph:samples",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

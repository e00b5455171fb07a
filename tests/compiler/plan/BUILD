cc_test(
    name = "plan_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//compiler/graph:text",
        "//compiler/plan",
        "@conda//:gtest_main",
    ],
)

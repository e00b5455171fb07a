cc_test(
    name = "loop_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//compiler/loop",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "fusion_test",
    size = "small",
    srcs = [
        "fuse_test.cc",
        "index_map_test.cc",
    ],
    deps = [
        "//compiler/cpu",
        "//compiler/fusion:fuse",
        "//compiler/fusion:index_map",
        "//compiler/fusion:kernel",
        "//compiler/graph:text",
        "//compiler/passes",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

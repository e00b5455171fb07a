cc_test(
    name = "abi_test",
    size = "small",
    srcs = ["artifact_codec_test.cc"],
    deps = [
        "//abi",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "cli_test",
    size = "small",
    srcs = ["npy_test.cc"],
    deps = [
        "//base:file",
        "//cli",
        "//tests/support:scratch_directory",
        "@conda//:gtest_main",
    ],
)

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "cli_fixture",
    testonly = True,
    srcs = ["cli_fixture.cc"],
    hdrs = ["cli_fixture.h"],
    data = ["//:programs"],
    visibility = ["//tests/client:__pkg__"],
    deps = [
        "//base:file",
        "//tests/support:scratch_directory",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "cli_test",
    size = "medium",
    srcs = unity(
        "cli_test",
        glob(["*_test.cc"]),
    ),
    data = [
        "//examples",
        "//examples/cpp:first_kernel",
    ],
    deps = [
        ":cli_fixture",
        "//base:file",
        "//base:sha256",
        "//cli",
        "//client/runtime",
        "//tests/support:scratch_directory",
        "//tests/support:test_server",
        "@conda//:gtest_main",
    ],
)

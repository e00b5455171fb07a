load("//bazel:unity.bzl", "unity")

cc_library(
    name = "cli_fixture",
    testonly = True,
    srcs = ["cli_fixture.cc"],
    hdrs = ["cli_fixture.h"],
    data = ["//:programs"],
    visibility = ["//tests/client:__pkg__"],
    deps = [
        "//base",
        "//tests/support",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "cli_test",
    size = "medium",
    srcs = unity(
        name = "cli_test",
        srcs = glob(["*_test.cc"]),
    ),
    data = [
        "//examples",
        "//examples/cpp:first_kernel",
    ],
    deps = [
        ":cli_fixture",
        "//base",
        "//cli",
        "//client/runtime",
        "//tests/support",
        "//tests/support:test_server",
        "@conda//:gtest_main",
    ],
)

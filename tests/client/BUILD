load("//bazel:unity.bzl", "unity")

cc_test(
    name = "client_test",
    size = "medium",
    srcs = unity(
        name = "client_test",
        srcs = glob(["*_test.cc"]),
    ),
    data = ["//:programs"],
    deps = [
        "//client",
        "//proto:service_grpc",
        "//tests/cli:cli_fixture",
        "//tests/support",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

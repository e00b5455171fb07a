cc_test(
    name = "client_test",
    size = "medium",
    srcs = ["client_test.cc"],
    data = ["//:programs"],
    deps = [
        "//client",
        "//proto:service_grpc",
        "//tests/support:eventually",
        "//tests/support:scratch_directory",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

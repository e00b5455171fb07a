cc_test(
    name = "e2e_test",
    size = "medium",
    srcs = [
        "cli_fixture.cc",
        "cli_fixture.h",
        "commands_test.cc",
        "user_server_test.cc",
    ],
    data = [
        "//:programs",
        "//examples",
        "//examples/cpp:first_kernel",
    ],
    deps = [
        "//base:file",
        "//base:sha256",
        "//cli",
        "//client/runtime",
        "//tests/support:scratch_directory",
        "//tests/support:test_server",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_binary(
    name = "fake_worker",
    testonly = True,
    srcs = ["fake_worker.cc"],
    deps = [
        "//proto:worker",
        "//server:channel",
    ],
)

cc_test(
    name = "layers_test",
    size = "small",
    srcs = [
        "address_test.cc",
        "cache_key_test.cc",
        "kernel_provider_test.cc",
        "wire_error_test.cc",
        "worker_pool_test.cc",
    ],
    data = [":fake_worker"],
    deps = [
        "//server:address",
        "//server:cache_key",
        "//server:kernel_provider",
        "//server:metered_store",
        "//server:wire_error",
        "//server:worker_pool",
        "//tests/support:eventually",
        "//tests/support:scratch_directory",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "server_test",
    size = "medium",
    srcs = [
        "calls.cc",
        "calls.h",
        "process_test.cc",
        "service_test.cc",
    ],
    data = [":fake_worker"],
    deps = [
        "//abi:artifact_codec",
        "//base:sha256",
        "//compiler/graph:text",
        "//compiler/import:graph_proto",
        "//proto:service_grpc",
        "//server/worker:fingerprint",
        "//tests/cache:raw_store",
        "//tests/support:eventually",
        "//tests/support:scratch_directory",
        "//tests/support:test_server",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

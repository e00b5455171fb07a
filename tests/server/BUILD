cc_binary(
    name = "fake_worker",
    testonly = True,
    srcs = ["fake_worker.cc"],
    deps = [
        "//proto:worker",
        "//server/pool:channel",
    ],
)

cc_test(
    name = "layers_test",
    size = "small",
    srcs = [
        "access_test.cc",
        "address_test.cc",
        "cache_key_test.cc",
        "fair_queue_test.cc",
        "kernel_provider_test.cc",
        "resources_test.cc",
        "wire_error_test.cc",
        "worker_pool_test.cc",
    ],
    data = [":fake_worker"],
    deps = [
        "//server",
        "//tests/support:eventually",
        "//tests/support:fake_clock",
        "//tests/support:scratch_directory",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "server_test",
    size = "medium",
    srcs = [
        "process_test.cc",
        "scheduling_test.cc",
        "service_test.cc",
    ],
    data = [":fake_worker"],
    deps = [
        ":calls",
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

cc_library(
    name = "calls",
    testonly = True,
    srcs = [
        "calls.cc",
        "workers.cc",
    ],
    hdrs = [
        "calls.h",
        "workers.h",
    ],
    deps = [
        "//proto:service_grpc",
        "//tests/support:eventually",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

cc_test(
    name = "kill_test",
    size = "medium",
    srcs = ["kill_test.cc"],
    deps = [
        ":calls",
        "//client",
        "//tests/support:test_server",
        "@conda//:gtest_main",
    ],
)

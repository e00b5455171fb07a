load("//bazel:unity.bzl", "unity")

# These start whole servers. The other tests take one layer at a time.
WHOLE_SERVER = [
    "jobs/scheduling_test.cc",
    "kill_test.cc",
    "process_test.cc",
    "rpc/service_test.cc",
]

cc_test(
    name = "layers_test",
    size = "small",
    srcs = unity(
        name = "layers",
        srcs = glob(
            ["**/*_test.cc"],
            exclude = WHOLE_SERVER,
        ),
    ),
    data = [":fake_worker"],
    deps = [
        "//server",
        "//server/worker:fingerprint",
        "//tests/support",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "server_test",
    size = "medium",
    srcs = unity(
        name = "server",
        srcs = WHOLE_SERVER + [
            "calls.cc",
            "calls.h",
            "workers.cc",
            "workers.h",
        ],
    ),
    data = [":fake_worker"],
    shard_count = 2,
    deps = [
        "//abi",
        "//base",
        "//client",
        "//compiler/graph:text",
        "//compiler/import",
        "//proto:service_grpc",
        "//server",
        "//server/worker:fingerprint",
        "//tests/cache:raw_store",
        "//tests/support",
        "//tests/support:test_server",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_binary(
    name = "fake_worker",
    testonly = True,
    srcs = ["pool/fake_worker.cc"],
    deps = [
        "//proto:worker",
        "//server/pool:channel",
        "//server/worker:fingerprint",
    ],
)

# Programs that measure. None runs as a test.

cc_binary(
    name = "ulp_sweep",
    testonly = True,
    srcs = ["ulp_sweep.cc"],
    deps = [
        "//abi:artifact_codec",
        "//client/runtime",
        "//compiler:compile",
        "//tests/compiler/harness:ulp",
        "@conda//:absl",
    ],
)

[cc_binary(
    name = name,
    srcs = [name + ".cc"],
    deps = [
        "//base:status_macros",
        "//client",
        "//client/runtime",
        "@conda//:absl",
    ],
) for name in ("compile_time", "launch")]

cc_binary(
    name = "service_load",
    srcs = ["service_load.cc"],
    deps = [
        "//base:sha256",
        "//cache",
        "//client",
        "//proto:service_grpc",
        "@conda//:absl",
        "@conda//:cli11",
        "@conda//:json",
    ],
)

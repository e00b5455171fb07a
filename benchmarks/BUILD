# Programs that measure. None runs as a test.

cc_binary(
    name = "ulp_sweep",
    testonly = True,
    srcs = ["ulp_sweep.cc"],
    deps = [
        "//abi",
        "//client/runtime",
        "//compiler:compile",
        "//tests/compiler/harness",
        "@conda//:absl",
    ],
)

[cc_binary(
    name = name,
    srcs = [name + ".cc"],
    deps = [
        "//base:inline",
        "//client",
        "//client/runtime",
        "@conda//:absl",
    ],
) for name in ("compile_time", "launch")]

cc_binary(
    name = "service_load",
    srcs = ["service_load.cc"],
    deps = [
        "//base",
        "//cache",
        "//client",
        "//proto:service_grpc",
        "@conda//:absl",
        "@conda//:cli11",
        "@conda//:json",
    ],
)

cc_binary(
    name = "fma_peak",
    testonly = True,
    srcs = ["fma_peak.cc"],
    deps = ["//client/runtime"],
)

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

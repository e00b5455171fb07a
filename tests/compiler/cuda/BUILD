cc_library(
    name = "emulator",
    testonly = True,
    srcs = [
        "emulator.cc",
        "scalar_ops.cc",
        "scalar_ops.h",
    ],
    hdrs = ["emulator.h"],
    deps = [
        "//abi:artifact",
        "//client/runtime",
        "//compiler/loop",
        "//compiler/scalar:expr",
        "@conda//:absl",
    ],
)

cc_library(
    name = "schedules_tests",
    testonly = True,
    srcs = ["schedules_test.cc"],
    deps = [
        "//tests/compiler/kernels:machine_tests",
        "@conda//:absl",
    ],
    alwayslink = True,
)

cc_test(
    name = "emulated_test",
    size = "large",
    srcs = ["emulated_test.cc"],
    deps = [
        ":emulator",
        ":schedules_tests",
        "//abi:gpu_features",
        "//base:status_macros",
        "//client/runtime",
        "//compiler:compile",
        "//compiler/cuda",
        "//compiler/fusion:fuse",
        "//compiler/passes",
        "//compiler/plan",
        "//tests/compiler/kernels:machine_tests",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "gpu_test",
    size = "large",
    srcs = ["gpu_test.cc"],
    tags = [
        "local",
        "manual",
    ],
    deps = [
        ":schedules_tests",
        "//abi:artifact_codec",
        "//base:status_macros",
        "//client/runtime/cuda",
        "//compiler:compile",
        "//tests/compiler/kernels:machine_tests",
        "@conda//:gtest_main",
    ],
)

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "emulator",
    testonly = True,
    srcs = unity(
        name = "emulator",
        srcs = [
            "emulator.cc",
            "scalar_ops.cc",
            "scalar_ops.h",
        ],
    ),
    hdrs = ["emulator.h"],
    visibility = ["//tests/support/gpu:__pkg__"],
    deps = [
        "//abi",
        "//client/runtime",
        "//compiler/loop",
        "//compiler/scalar",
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

cc_library(
    name = "emulated_gpu",
    testonly = True,
    srcs = ["emulated_gpu.cc"],
    hdrs = ["emulated_gpu.h"],
    deps = [
        ":emulator",
        "//base:inline",
        "//client/runtime",
        "//compiler:compile",
        "//compiler/loop",
        "//tests/compiler/harness",
    ],
)

cc_binary(
    name = "emulate_files",
    testonly = True,
    srcs = ["emulate_files.cc"],
    deps = [
        ":emulated_gpu",
        "//base",
        "//compiler/graph",
        "//compiler/import",
        "@conda//:cli11",
    ],
)

cc_test(
    name = "emulated_test",
    size = "large",
    srcs = ["emulated_test.cc"],
    deps = [
        ":emulated_gpu",
        ":schedules_tests",
        "//abi",
        "//compiler:compile",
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
        "//abi",
        "//base:inline",
        "//client/runtime/cuda",
        "//compiler:compile",
        "//tests/compiler/kernels:machine_tests",
        "@conda//:gtest_main",
    ],
)

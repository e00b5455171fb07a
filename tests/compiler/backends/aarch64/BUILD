# Runs AArch64 kernels, and the runtime built for AArch64, under qemu.

load("//bazel:aarch64.bzl", "aarch64_binary")

package(default_testonly = True)

cc_library(
    name = "protocol",
    hdrs = ["protocol.h"],
)

aarch64_binary(
    name = "runner",
    srcs = ["runner.cc"],
    deps = [
        ":protocol",
        "//client/runtime",
        "//tests/compiler/harness:guarded_buffer",
    ],
)

cc_test(
    name = "aarch64_test",
    size = "large",
    srcs = [
        "aarch64_test.cc",
        "emulator.cc",
        "emulator.h",
    ],
    data = [
        ":runner",
        "@conda//:bin/qemu-execve-aarch64",
    ],
    deps = [
        ":protocol",
        "//abi",
        "//base",
        "//client/runtime",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/interpreter",
        "//server/pool:channel",
        "//tests/compiler/harness",
        "//tests/compiler/kernels:machine_tests",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

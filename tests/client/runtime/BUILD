load("//bazel:unity.bzl", "unity")

# Step functions built by the C++ compiler, so that the runtime is tested apart from the back ends.
[
    cc_binary(
        name = name + ".so",
        testonly = True,
        srcs = ["sample_steps.cc"],
        copts = ["-fno-stack-protector"],
        linkopts = ["-nostdlib"],
        linkshared = True,
        local_defines = defines,
        deps = ["//abi"],
    )
    for name, defines in [
        ("steps", []),
        (
            "steps_with_import",
            ["WITH_IMPORT"],
        ),
        (
            "steps_with_relocation",
            ["WITH_RELOCATION"],
        ),
    ]
]

cc_test(
    name = "runtime_test",
    size = "small",
    srcs = unity(
        name = "runtime_test",
        srcs = [
            "kernel_test.cc",
            "thread_pool_test.cc",
        ],
    ),
    data = [
        ":steps.so",
        ":steps_with_import.so",
        ":steps_with_relocation.so",
    ],
    deps = [
        "//abi",
        "//client/runtime",
        "//compiler/target",
        "@conda//:gtest_main",
    ],
)

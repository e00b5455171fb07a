# Loads, checks and launches kernels. It needs only the C++ standard library and POSIX, so it can
# live in a process that has loaded another protobuf, Abseil or LLVM.

cc_library(
    name = "runtime",
    srcs = [
        "artifact.cc",
        "buffer.cc",
        "code_image.cc",
        "cpu_features.cc",
        "float_mode.cc",
        "kernel.cc",
        "launch_plan.cc",
        "signature.cc",
        "thread_loan.h",
        "thread_pool.cc",
    ],
    hdrs = [
        "artifact.h",
        "buffer.h",
        "code_image.h",
        "cpu_features.h",
        "float_mode.h",
        "kernel.h",
        "launch_plan.h",
        "signature.h",
        "status.h",
        "task_runner.h",
        "thread_pool.h",
    ],
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
    deps = [
        "//abi:artifact",
        "//abi:artifact_codec",
        "//abi:dtype",
        "//base:arithmetic",
    ],
)

# The runtime for NVIDIA GPUs. Like its parent, it needs only the standard library and POSIX.

cc_library(
    name = "cuda",
    srcs = [
        "driver.cc",
        "host_session.cc",
        "kernel.cc",
    ],
    hdrs = [
        "driver.h",
        "host_session.h",
        "kernel.h",
    ],
    linkopts = ["-ldl"],
    visibility = ["//visibility:public"],
    deps = [
        "//abi:artifact",
        "//abi:gpu_features",
        "//client/runtime",
    ],
)

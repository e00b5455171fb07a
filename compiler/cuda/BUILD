# Schedules kernels for NVIDIA GPUs and lowers them to the code of one thread.

cc_library(
    name = "cuda",
    srcs = [
        "backend.cc",
        "block.cc",
        "block.h",
        "lower.cc",
        "point.cc",
        "point.h",
        "schedule.cc",
    ],
    hdrs = [
        "backend.h",
        "lower.h",
        "schedule.h",
    ],
    visibility = [
        "//:testing",
        "//compiler:__pkg__",
    ],
    deps = [
        "//abi:artifact",
        "//base:arithmetic",
        "//base:status_macros",
        "//compiler/fusion:index_map",
        "//compiler/fusion:kernel",
        "//compiler/loop",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
    ],
)

# Schedules kernels for CPUs and lowers them to vector loops.

cc_library(
    name = "cpu",
    srcs = [
        "accumulator.cc",
        "accumulator.h",
        "backend.cc",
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
        "//compiler:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//abi:artifact",
        "//base:arithmetic",
        "//compiler/fusion:kernel",
        "//compiler/loop",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
    ],
)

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
        "prefetch.cc",
        "prefetch.h",
        "scan.cc",
        "scan.h",
        "schedule.cc",
        "segments.cc",
        "stores.cc",
        "stores.h",
        "tiles.cc",
        "tiles.h",
    ],
    hdrs = [
        "backend.h",
        "lower.h",
        "schedule.h",
        "segments.h",
    ],
    visibility = [
        "//compiler:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//abi:artifact",
        "//base:arithmetic",
        "//base:status_macros",
        "//compiler/fusion:kernel",
        "//compiler/graph",
        "//compiler/loop",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
    ],
)

# The simulator of Ascend's vector cores. Like its parent, it needs only the standard library.

cc_library(
    name = "ascend",
    srcs = [
        "core.cc",
        "core.h",
        "fault.h",
        "global_memory.cc",
        "global_memory.h",
        "pipes.cc",
        "pipes.h",
        "rules.cc",
        "rules.h",
        "scalar_unit.cc",
        "simulator.cc",
        "unified_buffer.cc",
        "unified_buffer.h",
        "units.h",
        "vector_unit.cc",
    ],
    hdrs = ["simulator.h"],
    # A tile's bytes are read as several types, and its loops are worth vectorising.
    copts = [
        "-O3",
        "-fno-strict-aliasing",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//abi:artifact",
        "//base:arithmetic",
        "//client/runtime",
    ],
)

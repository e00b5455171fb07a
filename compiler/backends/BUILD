# The interface of a back end, and the list of them.

cc_library(
    name = "backend",
    hdrs = [
        "backend.h",
        "stage_reporter.h",
    ],
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//abi",
        "//base:inline",
        "//compiler/fusion",
        "//compiler/graph",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
    ],
)

cc_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    visibility = [
        "//:testing",
        "//compiler:__pkg__",
    ],
    deps = [
        ":backend",
        "//abi",
        "//compiler/backends/ascend",
        "//compiler/backends/cpu",
        "//compiler/backends/cuda",
        "@conda//:absl",
    ],
)

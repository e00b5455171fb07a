# From kernels to an artifact's launch plan, for any target.

cc_library(
    name = "plan",
    srcs = [
        "imposed_tile.cc",
        "launch_plan.cc",
        "step.cc",
        "step_builder.cc",
    ],
    hdrs = [
        "imposed_tile.h",
        "launch_plan.h",
        "step.h",
        "step_builder.h",
    ],
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
    ],
    deps = [
        "//abi:artifact",
        "//base:find_or_add",
        "//base:status_macros",
        "//compiler/fusion:kernel",
        "//compiler/graph",
        "//compiler/loop",
        "@conda//:absl",
    ],
)

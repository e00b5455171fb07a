# From kernels to an artifact's launch plan, for any target.

cc_library(
    name = "plan",
    srcs = [
        "launch_plan.cc",
        "step.cc",
        "step_builder.cc",
    ],
    hdrs = [
        "launch_plan.h",
        "step.h",
        "step_builder.h",
    ],
    visibility = [
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//abi:artifact",
        "//base:status_macros",
        "//compiler/fusion:kernel",
        "//compiler/loop",
        "@conda//:absl",
    ],
)

cc_library(
    name = "compile",
    srcs = ["compile.cc"],
    hdrs = ["compile.h"],
    visibility = [
        "//server/worker:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//abi:artifact",
        "//base:status_macros",
        "//compiler/ascend",
        "//compiler/cpu",
        "//compiler/cuda",
        "//compiler/fusion:fuse",
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/llvm",
        "//compiler/passes",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
    ],
)

cc_library(
    name = "compile",
    srcs = ["compile.cc"],
    hdrs = ["compile.h"],
    visibility = [
        "//:testing",
        "//server/worker:__pkg__",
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

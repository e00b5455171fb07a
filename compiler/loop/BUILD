# The loop IR, and what the back ends' lowerings share.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "loop",
    srcs = unity(
        "loop",
        [
            "builder.cc",
            "evaluator.cc",
            "loop_ir.cc",
            "transpose.cc",
        ],
    ),
    hdrs = [
        "builder.h",
        "evaluator.h",
        "loop_ir.h",
        "transpose.h",
    ],
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
    ],
    deps = [
        "//abi:artifact",
        "//abi:dtype",
        "//compiler/scalar:expr",
        "@conda//:absl",
    ],
)

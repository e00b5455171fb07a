# The loop IR, and what the back ends' lowerings share.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "loop",
    srcs = unity(
        name = "loop",
        srcs = glob(["**/*.cc"]),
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
        "//abi",
        "//compiler/scalar",
        "@conda//:absl",
    ],
)

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "element",
    srcs = ["element.cc"],
    hdrs = ["element.h"],
    visibility = [
        "//:testing",
        "//compiler/fusion:__pkg__",
        "//compiler/passes:__pkg__",
    ],
    deps = [
        "//compiler/graph",
        "@conda//:absl",
    ],
)

cc_library(
    name = "interpreter",
    srcs = unity(
        "interpreter",
        [
            "check.cc",
            "cursor.cc",
            "cursor.h",
            "evaluator.cc",
            "evaluator.h",
            "interpreter.cc",
            "interval.cc",
            "random_inputs.cc",
        ],
    ),
    hdrs = [
        "interpreter.h",
        "interval.h",
        "tensor.h",
    ],
    visibility = [
        "//:testing",
        "//cli:__subpackages__",
        "//compiler/passes:__pkg__",
    ],
    deps = [
        ":element",
        "//base:status_macros",
        "//compiler/graph",
        "//compiler/passes:decompose",
        "@conda//:absl",
    ],
)

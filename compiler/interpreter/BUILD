load("//bazel:unity.bzl", "unity")

cc_library(
    name = "interpreter",
    srcs = unity(
        name = "interpreter",
        srcs = glob(["**/*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//cli:__pkg__",
        "//compiler:__subpackages__",
    ],
    deps = [
        "//base:inline",
        "//compiler/graph",
        "//compiler/passes:decompose",
        "@conda//:absl",
    ],
)

# The mathematics of one element, written once for all targets.

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "scalar",
    srcs = unity(
        name = "scalar",
        srcs = glob(["**/*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
    ],
    deps = [
        "//compiler/graph",
        "@conda//:absl",
    ],
)

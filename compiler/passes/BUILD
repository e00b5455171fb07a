# Rewrites of the graph. pipeline.cc lists them in order.

load("//bazel:unity.bzl", "unity")

package(default_visibility = [
    "//:testing",
    "//compiler:__subpackages__",
])

cc_library(
    name = "passes",
    srcs = unity(
        name = "passes",
        srcs = glob(
            ["*.cc"],
            exclude = [
                "decompose.cc",
                "rewrite.cc",
            ],
        ),
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":decompose",
        "//compiler/graph",
        "//compiler/interpreter",
        "@conda//:absl",
    ],
)

# Apart, since the interpreter uses it.
cc_library(
    name = "decompose",
    srcs = unity(
        name = "decompose",
        srcs = [
            "decompose.cc",
            "rewrite.cc",
            "rewrite.h",
        ],
    ),
    hdrs = ["decompose.h"],
    deps = [
        "//compiler/graph",
        "@conda//:absl",
    ],
)

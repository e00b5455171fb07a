# What the tests of generated code share.

load("//bazel:unity.bzl", "unity")

package(
    default_testonly = True,
    default_visibility = ["//:testing"],
)

# Apart, since it is cross-built too.
cc_library(
    name = "guarded_buffer",
    srcs = ["guarded_buffer.cc"],
    hdrs = ["guarded_buffer.h"],
)

cc_library(
    name = "harness",
    srcs = unity(
        name = "harness",
        srcs = glob(
            ["**/*.cc"],
            exclude = ["guarded_buffer.cc"],
        ),
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":guarded_buffer",
        "//client/runtime",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/interpreter",
        "@conda//:absl",
    ],
)

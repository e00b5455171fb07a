load("//bazel:unity.bzl", "unity")

cc_library(
    name = "ops",
    srcs = unity(
        name = "ops",
        srcs = glob(
            ["**/*.cc"],
            exclude = ["print_reference.cc"],
        ),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
        "//python/relay:__pkg__",
        "//server:__subpackages__",
    ],
    deps = [
        "//base:inline",
        "//compiler/graph",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "print_reference",
    srcs = ["print_reference.cc"],
    deps = [":ops"],
)

load("//bazel:unity.bzl", "unity")

package(default_visibility = [
    "//:testing",
    "//cli:__pkg__",
    "//compiler:__subpackages__",
    "//python/relay:__pkg__",
    "//server:__subpackages__",
])

# These read operators' names, and so come after compiler/ops, which uses the rest.
TEXT = [
    "canonical.*",
    "expression_parser.*",
    "parser.cc",
    "partition.*",
    "printer.cc",
    "text.h",
]

cc_library(
    name = "graph",
    srcs = unity(
        name = "graph",
        srcs = glob(
            ["*.cc"],
            exclude = TEXT,
        ),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = TEXT,
    ),
    deps = [
        "//abi",
        "//base:inline",
        "@conda//:absl",
        "@conda//:utf8",
    ],
)

cc_library(
    name = "text",
    srcs = unity(
        name = "text",
        srcs = glob(
            TEXT,
            exclude = ["*.h"],
        ),
    ),
    hdrs = glob(
        TEXT,
        exclude = ["*.cc"],
    ),
    deps = [
        ":graph",
        "//compiler/ops",
    ],
)

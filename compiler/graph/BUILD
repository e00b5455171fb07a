load("//bazel:unity.bzl", "unity")

package(default_visibility = [
    "//:testing",
    "//cli:__subpackages__",
    "//compiler:__subpackages__",
    "//server:__subpackages__",
])

cc_library(
    name = "graph",
    srcs = unity(
        "graph",
        [
            "builder.cc",
            "dimensions.cc",
            "extent.cc",
            "infer.cc",
            "number.cc",
            "op_table.cc",
            "prune.cc",
            "spelling.cc",
            "verify.cc",
        ],
    ),
    hdrs = [
        "builder.h",
        "dimensions.h",
        "extent.h",
        "graph.h",
        "infer.h",
        "limits.h",
        "number.h",
        "op.h",
        "op_table.h",
        "prune.h",
        "spelling.h",
        "verify.h",
    ],
    deps = [
        "//abi:dtype",
        "//base:status_macros",
        "@conda//:absl",
        "@conda//:utf8",
    ],
)

cc_library(
    name = "tokens",
    srcs = unity(
        "tokens",
        [
            "lexer.cc",
            "token_reader.cc",
        ],
    ),
    hdrs = [
        "lexer.h",
        "token_reader.h",
    ],
    visibility = ["//compiler/ops:__pkg__"],
    deps = [
        ":graph",
        "@conda//:absl",
    ],
)

cc_library(
    name = "text",
    srcs = unity(
        "text",
        [
            "expression_parser.cc",
            "expression_parser.h",
            "parser.cc",
            "printer.cc",
        ],
    ),
    hdrs = ["text.h"],
    deps = [
        ":graph",
        ":tokens",
        "//base:status_macros",
        "//compiler/ops",
        "@conda//:absl",
    ],
)

cc_library(
    name = "canonical",
    srcs = unity(
        "canonical",
        [
            "canonical.cc",
            "partition.cc",
            "partition.h",
        ],
    ),
    hdrs = ["canonical.h"],
    deps = [
        ":graph",
        ":text",
        "@conda//:absl",
    ],
)

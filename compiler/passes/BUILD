package(default_visibility = [
    "//:testing",
    "//compiler:__subpackages__",
])

cc_library(
    name = "passes",
    srcs = ["pipeline.cc"],
    hdrs = ["pipeline.h"],
    deps = [
        ":contract",
        ":decompose",
        ":defer_crops",
        ":fold_tables",
        ":lower_indexing",
        ":simplify",
        ":split_scans",
        ":widen",
        "//compiler/graph",
    ],
)

cc_library(
    name = "rewrite",
    srcs = ["rewrite.cc"],
    hdrs = ["rewrite.h"],
    visibility = ["//visibility:private"],
    deps = [
        "//compiler/graph",
        "@conda//:absl",
    ],
)

cc_library(
    name = "decompose",
    srcs = ["decompose.cc"],
    hdrs = ["decompose.h"],
    deps = [
        ":rewrite",
        "//compiler/graph",
    ],
)

cc_library(
    name = "widen",
    srcs = ["widen.cc"],
    hdrs = ["widen.h"],
    deps = [
        ":rewrite",
        "//compiler/graph",
    ],
)

cc_library(
    name = "simplify",
    srcs = [
        "simplify.cc",
        "simplify_rules.cc",
    ],
    hdrs = [
        "simplify.h",
        "simplify_rules.h",
    ],
    deps = [
        ":rewrite",
        "//compiler/graph",
        "//compiler/interpreter:element",
        "@conda//:absl",
    ],
)

cc_library(
    name = "fold_tables",
    srcs = ["fold_tables.cc"],
    hdrs = ["fold_tables.h"],
    deps = [
        ":rewrite",
        "//compiler/graph",
        "//compiler/interpreter",
        "//compiler/interpreter:element",
    ],
)

cc_library(
    name = "contract",
    srcs = ["contract.cc"],
    hdrs = ["contract.h"],
    deps = [
        ":rewrite",
        "//compiler/graph",
    ],
)

cc_library(
    name = "lower_indexing",
    srcs = [
        "coordinates.cc",
        "coordinates.h",
        "lower_indexing.cc",
        "overread_values.cc",
        "overread_values.h",
    ],
    hdrs = ["lower_indexing.h"],
    deps = [
        ":rewrite",
        "//compiler/graph",
        "//compiler/interpreter:element",
        "@conda//:absl",
    ],
)

cc_library(
    name = "split_scans",
    srcs = ["split_scans.cc"],
    hdrs = ["split_scans.h"],
    deps = [
        ":rewrite",
        "//compiler/graph",
    ],
)

cc_library(
    name = "defer_crops",
    srcs = ["defer_crops.cc"],
    hdrs = ["defer_crops.h"],
    deps = [
        ":rewrite",
        "//compiler/graph",
        "//compiler/interpreter:element",
    ],
)

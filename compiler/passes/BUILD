package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "passes",
    deps = [
        ":decompose",
        ":simplify",
        ":widen",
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

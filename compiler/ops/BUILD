load("//bazel:unity.bzl", "unity")

package(default_visibility = [
    "//:testing",
    "//compiler:__subpackages__",
    "//server:__subpackages__",
])

cc_library(
    name = "ops",
    srcs = unity(
        "ops",
        [
            "apply.cc",
            "call.cc",
            "call.h",
            "custom.cc",
            "families.h",
            "layout.cc",
            "literal.cc",
            "primitives.cc",
            "registry.cc",
            "request_builder.cc",
            "signature.cc",
            "value.cc",
        ] + glob(["library/*.cc"]),
    ),
    hdrs = [
        "apply.h",
        "custom.h",
        "layout.h",
        "literal.h",
        "registry.h",
        "request_builder.h",
        "signature.h",
        "value.h",
    ],
    deps = [
        "//base:arithmetic",
        "//base:status_macros",
        "//compiler/graph",
        "//compiler/graph:tokens",
        "@conda//:absl",
    ],
)

cc_library(
    name = "reference",
    srcs = ["reference.cc"],
    hdrs = ["reference.h"],
    deps = [
        ":ops",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "print_reference",
    srcs = ["print_reference.cc"],
    deps = [":reference"],
)

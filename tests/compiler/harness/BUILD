# What the tests of generated code share.

package(
    default_testonly = True,
    default_visibility = ["//:testing"],
)

cc_library(
    name = "guarded_buffer",
    srcs = ["guarded_buffer.cc"],
    hdrs = ["guarded_buffer.h"],
)

cc_library(
    name = "machine",
    srcs = ["machine.cc"],
    hdrs = ["machine.h"],
    deps = [
        ":guarded_buffer",
        "//abi:artifact_codec",
        "//base:status_macros",
        "//client/runtime",
        "//compiler:compile",
        "//compiler/graph",
        "//compiler/interpreter",
        "//compiler/target",
        "@conda//:absl",
    ],
)

cc_library(
    name = "random_graph",
    srcs = ["random_graph.cc"],
    hdrs = ["random_graph.h"],
    deps = [
        "//compiler/graph",
        "//compiler/ops",
        "@conda//:absl",
    ],
)

cc_library(
    name = "ulp",
    srcs = ["ulp.cc"],
    hdrs = ["ulp.h"],
    deps = [
        ":machine",
        "//compiler/graph:text",
        "@conda//:absl",
    ],
)

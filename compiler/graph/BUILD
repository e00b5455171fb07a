package(default_visibility = [
    "//client/cli:__subpackages__",
    "//compiler:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "graph",
    hdrs = [
        "graph.h",
        "op.h",
    ],
    deps = ["//abi:dtype"],
)

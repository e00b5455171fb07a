cc_library(
    name = "compile",
    hdrs = ["compile.h"],
    visibility = [
        "//server/worker:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//abi:artifact",
        "//compiler/graph",
        "//compiler/target",
        "@conda//:absl",
    ],
)

# The kernel IR.

cc_library(
    name = "kernel",
    srcs = glob(["*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
    ],
    deps = [
        "//abi:artifact",
        "//abi:dtype",
        "//compiler/graph",
        "//compiler/scalar:expr",
        "@conda//:absl",
    ],
)

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "ascend",
    srcs = unity(
        "ascend",
        glob(["**/*.cc"]),
    ),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//:testing",
        "//compiler/backends:__pkg__",
    ],
    deps = [
        "//abi:artifact",
        "//base:arithmetic",
        "//base:find_or_add",
        "//base:status_macros",
        "//compiler/backends:backend",
        "//compiler/graph",
        "//compiler/kernel",
        "//compiler/plan",
        "//compiler/scalar:expr",
        "//compiler/target",
        "@conda//:absl",
    ],
)

load("//bazel:unity.bzl", "unity")

cc_library(
    name = "import",
    srcs = unity(
        name = "import",
        srcs = glob(["**/*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//cli:__pkg__",
        "//compiler:__subpackages__",
        "//python/relay:__pkg__",
        "//server:__subpackages__",
    ],
    deps = [
        "//base:inline",
        "//compiler/graph:text",
        "//compiler/import/mindspore",
        "//compiler/ops",
        "//proto:graph",
        "@conda//:absl",
        "@conda//:protobuf",
        "@conda//:utf8",
    ],
)

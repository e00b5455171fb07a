# The artifact cache. It knows nothing of graphs.

load("//bazel:unity.bzl", "unity")

package(default_visibility = [
    "//:testing",
    "//server:__subpackages__",
])

# The part that needs no RocksDB, which a worker should not load.
INTERFACE = [
    "lru_map.h",
    "store.h",
]

cc_library(
    name = "store",
    hdrs = INTERFACE,
    deps = ["@conda//:absl"],
)

cc_library(
    name = "cache",
    srcs = unity(
        name = "cache",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = INTERFACE,
    ),
    deps = [
        ":store",
        "//base",
        "@conda//:absl",
        "@conda//:rocksdb",
    ],
)

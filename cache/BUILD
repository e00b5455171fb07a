# The artifact cache. It knows nothing of graphs.

package(default_visibility = [
    "//server:__pkg__",
    "//tests:__subpackages__",
])

cc_library(
    name = "store",
    hdrs = ["store.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "rocksdb_store",
    srcs = ["rocksdb_store.cc"],
    hdrs = ["rocksdb_store.h"],
    deps = [
        ":store",
        "//base:sha256",
        "//base:status_macros",
        "@conda//:absl",
        "@conda//:rocksdb",
    ],
)

# The artifact cache. It knows nothing of graphs.

package(default_visibility = [
    "//:testing",
    "//server:__subpackages__",
])

cc_library(
    name = "store",
    hdrs = [
        "lru_map.h",
        "store.h",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "cache_folder",
    srcs = ["cache_folder.cc"],
    hdrs = ["cache_folder.h"],
    deps = [
        "//base:file",
        "//base:file_descriptor",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "database",
    srcs = ["database.cc"],
    hdrs = ["database.h"],
    deps = [
        ":store",
        "//base:sha256",
        "//base:status_macros",
        "@conda//:absl",
        "@conda//:rocksdb",
    ],
)

cc_library(
    name = "disk_cache",
    srcs = ["disk_cache.cc"],
    hdrs = ["disk_cache.h"],
    deps = [
        ":cache_folder",
        ":database",
        ":store",
        "//base:periodic",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "memory_tier",
    srcs = ["memory_tier.cc"],
    hdrs = ["memory_tier.h"],
    deps = [
        ":store",
    ],
)

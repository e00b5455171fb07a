# What joins servers and workers through Valkey. docs/cluster.md describes it.

package(default_visibility = [
    "//:testing",
    "//server:__subpackages__",
])

cc_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    deps = [
        "//base:file",
        "//base:status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "seal",
    srcs = ["seal.cc"],
    hdrs = ["seal.h"],
    deps = [
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "valkey",
    srcs = ["valkey.cc"],
    hdrs = ["valkey.h"],
    deps = [
        ":options",
        "//base:owned",
        "//base:status_macros",
        "//base:system_roots",
        "@conda//:absl",
        "@conda//:hiredis",
        "@conda//:ssl",
    ],
)

cc_library(
    name = "queue",
    srcs = ["queue.cc"],
    hdrs = ["queue.h"],
    deps = [
        ":valkey",
        "//base:status_macros",
        "//server:origin",
        "@conda//:absl",
    ],
)

cc_library(
    name = "queue_worker",
    srcs = ["queue_worker.cc"],
    hdrs = ["queue_worker.h"],
    deps = [
        ":queue",
        ":seal",
        "//base:periodic",
        "//base:sha256",
        "//base:status_macros",
        "//proto:cluster",
        "//server:cache_key",
        "//server:log",
        "//server:supervised_worker",
        "//server:wire_error",
        "@conda//:absl",
    ],
)

cc_library(
    name = "follower",
    srcs = ["follower.cc"],
    hdrs = ["follower.h"],
    deps = [
        ":queue",
        ":seal",
        "//base:periodic",
        "//base:status_macros",
        "//cache:store",
        "//proto:cluster",
        "@conda//:absl",
    ],
)

cc_library(
    name = "cluster_executor",
    srcs = ["cluster_executor.cc"],
    hdrs = ["cluster_executor.h"],
    deps = [
        ":follower",
        ":seal",
        "//server:executor",
        "//server:metrics",
        "//server:task_queue",
        "//server:wire_error",
        "@conda//:absl",
    ],
)

cc_library(
    name = "notice_board",
    srcs = ["notice_board.cc"],
    hdrs = ["notice_board.h"],
    deps = [
        ":queue",
        ":seal",
        "//base:file",
        "//base:periodic",
        "//base:status_macros",
        "//proto:cluster",
        "//server:pins",
        "@conda//:absl",
    ],
)

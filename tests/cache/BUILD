cc_library(
    name = "raw_store",
    testonly = True,
    srcs = ["raw_store.cc"],
    hdrs = ["raw_store.h"],
    visibility = ["//tests/server:__pkg__"],
    deps = [
        "@conda//:absl",
        "@conda//:rocksdb",
    ],
)

cc_test(
    name = "cache_test",
    size = "medium",
    srcs = ["disk_cache_test.cc"],
    deps = [
        ":raw_store",
        "//base",
        "//cache",
        "//tests/support",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

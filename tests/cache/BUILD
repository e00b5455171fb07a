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
    size = "small",
    srcs = ["rocksdb_store_test.cc"],
    deps = [
        ":raw_store",
        "//base:sha256",
        "//cache:rocksdb_store",
        "//tests/support:scratch_directory",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)

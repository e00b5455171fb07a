# The file format of bundles and pinned sets, which the server and the client share.

cc_library(
    name = "bundle",
    srcs = ["bundle_file.cc"],
    hdrs = ["bundle_file.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//proto:bundle",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

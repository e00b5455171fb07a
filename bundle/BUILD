# The file format of bundles and pinned sets, which the server and the client share, and how
# their requests differ.

cc_library(
    name = "bundle",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//proto:bundle",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

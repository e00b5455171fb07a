# Metrics and probes over HTTP.

cc_library(
    name = "http",
    srcs = ["http_frontend.cc"],
    hdrs = ["http_frontend.h"],
    visibility = ["//server:__pkg__"],
    deps = [
        "//base:inline",
        "//server/rpc:address",
        "//server/telemetry",
        "@conda//:absl",
        "@conda//:httplib",
    ],
)

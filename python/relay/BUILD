cc_library(
    name = "relay",
    srcs = [
        "client_pool.cc",
        "client_pool.h",
        "message_socket.cc",
        "message_socket.h",
        "relay.cc",
    ],
    hdrs = ["relay.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        "//base:file_descriptor",
        "//client",
        "@conda//:absl",
    ],
)

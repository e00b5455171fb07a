cc_binary(
    name = "first_kernel",
    srcs = ["first_kernel.cc"],
    visibility = ["//:testing"],
    deps = [
        "//client",
        "//client/runtime",
    ],
)

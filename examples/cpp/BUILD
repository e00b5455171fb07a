cc_binary(
    name = "first_kernel",
    srcs = ["first_kernel.cc"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//client",
        "//client/runtime",
    ],
)

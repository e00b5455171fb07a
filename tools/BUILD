cc_binary(
    name = "replay",
    srcs = ["replay.cc"],
    deps = [
        "//abi",
        "//base",
        "//cli",
        "//client",
        "//client/runtime",
        "@conda//:cli11",
    ],
)

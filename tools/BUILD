cc_binary(
    name = "replay",
    srcs = ["replay.cc"],
    deps = [
        "//abi:device",
        "//base:sha256",
        "//base:status_macros",
        "//cli",
        "//client",
        "//client/runtime",
        "@conda//:cli11",
    ],
)

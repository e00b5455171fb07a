cc_library(
    name = "target",
    srcs = ["target.cc"],
    hdrs = ["target.h"],
    visibility = [
        "//:testing",
        "//compiler:__subpackages__",
        "//server:__subpackages__",
    ],
    deps = [
        "//abi",
        "@conda//:absl",
    ],
)

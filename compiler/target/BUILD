cc_library(
    name = "target",
    srcs = ["target.cc"],
    hdrs = ["target.h"],
    visibility = [
        "//compiler:__subpackages__",
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//abi:gpu_features",
        "@conda//:absl",
    ],
)

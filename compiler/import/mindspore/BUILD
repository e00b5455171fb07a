# Reads MindSpore's graph-kernel requests.

cc_library(
    name = "mindspore",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler/import:__pkg__"],
    deps = [
        "//base:arithmetic",
        "//base:status_macros",
        "//compiler/graph",
        "//compiler/ops",
        "@conda//:absl",
        "@conda//:json",
    ],
)

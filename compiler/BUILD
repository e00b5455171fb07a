cc_library(
    name = "compile",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:testing",
        "//server/worker:__pkg__",
    ],
    deps = [
        "//abi",
        "//base:inline",
        "//compiler/backends:backend",
        "//compiler/backends:registry",
        "//compiler/fusion",
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/passes",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
    ],
)

cc_binary(
    name = "survey",
    testonly = True,
    srcs = ["survey.cc"],
    deps = [
        "//abi",
        "//base",
        "//client/runtime",
        "//compiler:compile",
        "//compiler/graph",
        "//compiler/graph:text",
        "//compiler/import",
        "//compiler/interpreter",
        "//compiler/target",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

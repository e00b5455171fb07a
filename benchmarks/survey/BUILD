cc_binary(
    name = "survey",
    testonly = True,
    srcs = ["survey.cc"],
    deps = [
        "//abi:artifact_codec",
        "//base:file",
        "//base:status_macros",
        "//client/runtime",
        "//compiler:compile",
        "//compiler/graph",
        "//compiler/graph:canonical",
        "//compiler/import",
        "//compiler/interpreter",
        "//compiler/target",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

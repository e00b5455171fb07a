GRAPHS = glob([
    "*.json",
    "*.okg",
])

exports_files(GRAPHS)

filegroup(
    name = "examples",
    srcs = GRAPHS,
    visibility = ["//visibility:public"],
)

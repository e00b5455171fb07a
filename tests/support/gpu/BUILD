# The native parts of tests/python/stand_in_driver.py.

cc_binary(
    name = "libcuda.so.1",
    testonly = True,
    srcs = ["entry_points.cc"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
)

cc_binary(
    name = "emulate",
    testonly = True,
    srcs = ["emulate.cc"],
    deps = [
        "//abi",
        "//base:inline",
        "//client/runtime",
        "//compiler:compile",
        "//compiler/graph:text",
        "//compiler/import",
        "//compiler/target",
        "//tests/compiler/backends/cuda:emulator",
        "@conda//:absl",
    ],
)

# The GPU runtime as a library that compare.py can open.

cc_binary(
    name = "liblauncher.so",
    testonly = True,
    srcs = ["launcher.cc"],
    linkshared = True,
    deps = [
        "//abi:artifact",
        "//client/runtime/cuda",
    ],
)

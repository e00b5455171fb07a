load("//bazel:python_module.bzl", "python_module")
load("//bazel:unity.bzl", "unity")

SOURCES = unity(
    name = "native",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)

# nanobind can use Python's stable ABI only from 3.12 on.
MODULES = {
    "_native.abi3.so": (
        "python3.12",
        ["Py_LIMITED_API=0x030C0000"],
    ),
    "_native.cpython-310-x86_64-linux-gnu.so": ("python3.10", []),
    "_native.cpython-311-x86_64-linux-gnu.so": ("python3.11", []),
}

[
    python_module(
        name = name,
        srcs = SOURCES,
        defines = defines,
        python = python,
        deps = [
            "//abi",
            "//base:inline",
            "//client/runtime",
            "//client/runtime/cuda",
        ],
    )
    for name, (python, defines) in MODULES.items()
]

filegroup(
    name = "modules",
    srcs = MODULES.keys(),
    tags = ["manual"],
)

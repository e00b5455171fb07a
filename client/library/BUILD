# Turns a kernel into a shared library that needs only libc and libgcc_s. No compiler runs for
# that: the kernel is appended to a copy of `stub.so`.

load("//bazel:embed.bzl", "embed")

cc_binary(
    name = "stub.so",
    srcs = [
        "c_types.h",
        "entry_points.cc",
        "library_kernel.cc",
        "library_kernel.h",
        "payload.h",
    ],
    additional_linker_inputs = ["exports.map"],
    linkopts = [
        # But not libgcc: an exception reaches MindSpore only if both use one unwinder.
        "-l:libstdc++.a",
        "-Wl,--version-script=$(location exports.map)",
        "-Wl,--gc-sections,--as-needed,--strip-all",
        # The writer renames symbols, and this table can be made to suit any names.
        "-Wl,--hash-style=sysv",
        # The writer takes over the headers of this note.
        "-Wl,--build-id",
        # Its threads outlive a dlclose.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    deps = [
        "//abi",
        "//base:inline",
        "//client/runtime",
    ],
)

embed(
    name = "stub",
    src = ":stub.so",
    variable = "kStub",
)

embed(
    name = "c_types",
    src = "c_types.h",
    variable = "kCTypes",
)

cc_library(
    name = "library",
    srcs = [
        "c_types.inc",
        "header.cc",
        "payload.h",
        "stub.inc",
        "writer.cc",
    ],
    hdrs = ["writer.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//abi",
        "//base:inline",
        "//client",
        "//client/runtime",
        "@conda//:absl",
    ],
)

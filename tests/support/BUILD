package(
    default_testonly = True,
    default_visibility = ["//:testing"],
)

cc_library(
    name = "eventually",
    hdrs = ["eventually.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "fake_clock",
    hdrs = ["fake_clock.h"],
    deps = ["//base:clock"],
)

cc_library(
    name = "scratch_directory",
    srcs = ["scratch_directory.cc"],
    hdrs = ["scratch_directory.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "test_server",
    srcs = ["test_server.cc"],
    hdrs = ["test_server.h"],
    data = ["//server:opkiln-server"],
    deps = [
        ":eventually",
        ":scratch_directory",
        "//base:file_descriptor",
        "//base:process",
        "@conda//:absl",
    ],
)

cc_library(
    name = "tsan_locks",
    testonly = False,
    srcs = ["tsan_locks.cc"],
    # Each function finds its own name from a return address, so none may be split.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    linkopts = ["-rdynamic"],
    visibility = ["//visibility:public"],
    deps = ["@conda//:absl"],
    alwayslink = True,
)

package(
    default_testonly = True,
    default_visibility = ["//:testing"],
)

cc_library(
    name = "support",
    srcs = ["scratch_directory.cc"],
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "@conda//:absl",
    ],
)

cc_library(
    name = "test_server",
    srcs = ["test_server.cc"],
    hdrs = ["test_server.h"],
    data = ["//server:opkiln-server"],
    deps = [":support"],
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

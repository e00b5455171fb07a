# The little that every layer shares.

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "sha256",
    srcs = ["sha256.cc"],
    hdrs = ["sha256.h"],
    deps = [
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

cc_library(
    name = "status_macros",
    hdrs = ["status_macros.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "arithmetic",
    hdrs = ["arithmetic.h"],
)

cc_library(
    name = "find_or_add",
    hdrs = ["find_or_add.h"],
)

cc_library(
    name = "file_descriptor",
    srcs = ["file_descriptor.cc"],
    hdrs = ["file_descriptor.h"],
)

cc_library(
    name = "clock",
    hdrs = ["clock.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "periodic",
    srcs = ["periodic.cc"],
    hdrs = ["periodic.h"],
    deps = [":clock"],
)

cc_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    deps = [
        ":file_descriptor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = [
        ":file_descriptor",
        ":status_macros",
        "@conda//:absl",
    ],
)

cc_library(
    name = "owned",
    hdrs = ["owned.h"],
)

cc_library(
    name = "system_roots",
    srcs = ["system_roots.cc"],
    hdrs = ["system_roots.h"],
    deps = ["@conda//:absl"],
)

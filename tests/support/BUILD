package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

cc_library(
    name = "eventually",
    hdrs = ["eventually.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "scratch_directory",
    srcs = ["scratch_directory.cc"],
    hdrs = ["scratch_directory.h"],
    deps = ["@conda//:absl"],
)

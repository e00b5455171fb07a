# The contract between the compiler and the kernel runtime. It needs only the standard library.

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "dtype",
    hdrs = ["dtype.h"],
)

cc_library(
    name = "artifact",
    hdrs = [
        "artifact.h",
        "tile_program.h",
    ],
    deps = [":dtype"],
)

cc_library(
    name = "artifact_codec",
    srcs = ["artifact_codec.cc"],
    hdrs = ["artifact_codec.h"],
    deps = [":artifact"],
)

cc_library(
    name = "gpu_features",
    hdrs = ["gpu_features.h"],
)

cc_library(
    name = "store_words",
    hdrs = ["store_words.h"],
)

cc_library(
    name = "device",
    hdrs = ["device.h"],
)

# The contract between the compiler and the kernel runtime. It needs only the standard library.

cc_library(
    name = "abi",
    srcs = ["artifact_codec.cc"],
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
)

# The little that every layer shares.

load("//bazel:unity.bzl", "unity")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "base",
    srcs = unity(
        name = "base",
        srcs = glob(["**/*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":inline",
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

# Apart, so that the kernel runtime and the compiler link none of the rest.
cc_library(
    name = "inline",
    hdrs = [
        "arithmetic.h",
        "find_or_add.h",
        "owned.h",
        "status_macros.h",
        "utf16.h",
    ],
)

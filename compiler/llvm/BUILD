# The only package that sees LLVM and lld.

cc_library(
    name = "llvm",
    srcs = [
        "arithmetic.cc",
        "arithmetic.h",
        "codegen.cc",
        "cpu_emitter.cc",
        "cpu_emitter.h",
        "cuda_emitter.cc",
        "cuda_emitter.h",
        "emitter.cc",
        "emitter.h",
        "link.cc",
    ],
    hdrs = [
        "codegen.h",
        "link.h",
    ],
    visibility = ["//compiler:__pkg__"],
    deps = [
        "//abi:artifact",
        "//compiler/loop",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
        "@conda//:lld",
        "@conda//:llvm",
    ],
)

# The only package that sees LLVM.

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
        "shared_object.cc",
        "shared_object.h",
        "x86_passes.cc",
        "x86_passes.h",
    ],
    hdrs = [
        "codegen.h",
        "link.h",
    ],
    visibility = ["//compiler:__pkg__"],
    deps = [
        "//abi:artifact",
        "//abi:gpu_features",
        "//base:arithmetic",
        "//base:status_macros",
        "//compiler/loop",
        "//compiler/plan",
        "//compiler/target",
        "@conda//:absl",
        "@conda//:llvm",
    ],
)

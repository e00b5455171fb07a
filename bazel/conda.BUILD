# One target per library of the conda environment. Headers come from the toolchain's include path.

load("@//bazel:conda.bzl", "conda_library")

package(default_visibility = ["//visibility:public"])

exports_files([
    "bin/aarch64-conda-linux-gnu-g++",
    "bin/grpc_cpp_plugin",
    "bin/protoc",
    "bin/python",
    "bin/qemu-execve-aarch64",
    "llvm-config.h",
])

cc_library(
    name = "prefix",
    linkopts = [
        "-L%{prefix}/lib",
        "-Wl,-rpath,%{prefix}/lib",
        "-Wl,--as-needed",
        "-pthread",
    ],
)

ABSEIL = """
base city civil_time cord cord_internal cordz_functions cordz_handle cordz_info die_if_null
kernel_timeout_internal
failure_signal_handler hash hashtablez_sampler int128 log_globals log_initialize
log_internal_check_op log_internal_conditions log_internal_message log_internal_nullguard
log_entry log_internal_log_sink_set log_severity log_sink
raw_hash_set raw_logging_internal spinlock_wait status statusor
str_format_internal strings strings_internal symbolize synchronization throw_delegate time time_zone
""".replace("\n", " ").strip().split(" ")

# Static, and so a quarter of the shared library's size. From
# `llvm-config --link-static --libs x86codegen aarch64codegen nvptxcodegen`.
LLVM = """
NVPTXCodeGen NVPTXDesc NVPTXInfo ipo Linker FrontendOpenMP FrontendDirective FrontendAtomic
FrontendOffloading ObjectYAML AArch64CodeGen Vectorize SandboxIR AArch64Desc AArch64Utils AArch64Info
X86CodeGen X86Desc X86Info MCDisassembler Instrumentation IRPrinter GlobalISel SelectionDAG CFGuard
AsmPrinter CodeGen Target ScalarOpts InstCombine AggressiveInstCombine ObjCARCOpts TransformUtils
CodeGenTypes CGData BitWriter Analysis ProfileData Symbolize DebugInfoBTF DebugInfoPDB DebugInfoMSF
DebugInfoCodeView DebugInfoGSYM DebugInfoDWARF DebugInfoDWARFLowLevel Object TextAPI MCParser IRReader
AsmParser MC BitReader Core Remarks BitstreamReader BinaryFormat TargetParser Support Demangle
""".replace("\n", " ").strip().split(" ")

conda_library(
    name = "absl",
    libraries = ["absl_" + part for part in ABSEIL],
)

conda_library(
    name = "crypto",
    libraries = ["crypto"],
)

conda_library(
    name = "ssl",
    libraries = ["ssl"],
    deps = [":crypto"],
)

conda_library(name = "httplib")

conda_library(name = "json")

conda_library(
    name = "utf8",
    libraries = ["utf8_validity"],
)

conda_library(
    name = "protobuf",
    libraries = ["protobuf"],
    deps = [
        ":absl",
        ":utf8",
    ],
)

conda_library(
    name = "hiredis",
    libraries = ["hiredis"],
    visibility = ["@//server/cluster:__pkg__"],
)

conda_library(
    name = "gtest",
    libraries = [
        "gmock",
        "gtest",
    ],
    visibility = ["@//:testing"],
)

conda_library(
    name = "gtest_main",
    libraries = ["gmock_main"],
    visibility = ["@//:testing"],
    deps = [":gtest"],
)

conda_library(
    name = "grpc",
    libraries = [
        "grpc++",
        "grpc",
        "gpr",
    ],
    visibility = [
        "@//:testing",
        "@//client:__subpackages__",
        "@//proto:__pkg__",
        "@//server:__subpackages__",
    ],
    deps = [":protobuf"],
)

conda_library(
    name = "grpc_reflection",
    libraries = ["grpc++_reflection"],
    visibility = [
        "@//:testing",
        "@//server:__subpackages__",
    ],
    deps = [":grpc"],
)

conda_library(
    name = "prometheus",
    libraries = ["prometheus-cpp-core"],
    visibility = [
        "@//:testing",
        "@//server:__subpackages__",
    ],
)

conda_library(
    name = "rocksdb",
    libraries = ["rocksdb"],
    visibility = [
        "@//:testing",
        "@//cache:__pkg__",
    ],
)

conda_library(
    name = "llvm",
    libraries = ["LLVM" + part for part in LLVM] + "z zstd dl rt".split(" "),
    visibility = [
        "@//compiler/backends:__subpackages__",
        "@//compiler/llvm:__pkg__",
    ],
)

cc_library(
    name = "cli11",
    srcs = ["@//bazel:cli11.cc"],
    copts = ["-O1"],
    defines = ["CLI11_COMPILE"],
    deps = [":prefix"],
)

# Sources, since each Python needs a build of its own.
filegroup(
    name = "nanobind_sources",
    srcs = ["nanobind/src/nb_combined.cpp"],
)

cc_library(
    name = "nanobind",
    hdrs = glob([
        "nanobind/ext/robin_map/include/**",
        "nanobind/include/**",
    ]),
    includes = [
        "nanobind/ext/robin_map/include",
        "nanobind/include",
    ],
    textual_hdrs = glob(["nanobind/src/*"]),
)

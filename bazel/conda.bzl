"""Exposes the conda environments that `./dev` installs as repositories."""

def conda_library(name, libraries = [], deps = [], visibility = None):
    native.cc_library(
        name = name,
        linkopts = ["-l" + library for library in libraries],
        visibility = visibility,
        deps = deps + [":prefix"],
    )

def _prefix(ctx):
    prefix = ctx.os.environ.get("CONDA_PREFIX")
    if not prefix:
        fail("CONDA_PREFIX is not set: run Bazel as `./dev bazel ...`")
    return prefix

def _conda_environment(ctx):
    prefix = _prefix(ctx)
    ctx.symlink(prefix + "/bin", "bin")
    ctx.symlink(prefix + "/lib/python3.12/site-packages/nanobind", "nanobind")
    ctx.symlink(prefix + "/include/llvm/Config/llvm-config.h", "llvm-config.h")
    ctx.template("BUILD", ctx.attr._build, {"%{prefix}": prefix})

conda_environment = repository_rule(
    implementation = _conda_environment,
    attrs = {"_build": attr.label(default = "//bazel:conda.BUILD")},
    environ = ["CONDA_PREFIX"],
)

_PYTHON_BUILD = """
cc_library(
    name = "headers",
    hdrs = glob(["include/**/*.h"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
"""

def _python_headers(ctx):
    ctx.symlink("{0}/../{1}/include/{1}".format(_prefix(ctx), ctx.name), "include")
    ctx.file("BUILD", _PYTHON_BUILD)

python_headers = repository_rule(
    doc = "Of the environment beside the toolchain that has this rule's name, such as python3.10.",
    implementation = _python_headers,
    environ = ["CONDA_PREFIX"],
)

"""Exposes the active conda environment as the repository @conda."""

def _conda_environment(ctx):
    prefix = ctx.os.environ.get("CONDA_PREFIX")
    if not prefix:
        fail("CONDA_PREFIX is not set: run Bazel as `./dev bazel ...`")
    ctx.symlink(prefix + "/bin", "bin")
    ctx.symlink(prefix + "/include/llvm/Config/llvm-config.h", "llvm-config.h")
    ctx.template("BUILD", ctx.attr._build, {"%{prefix}": prefix})

conda_environment = repository_rule(
    implementation = _conda_environment,
    attrs = {"_build": attr.label(default = "//bazel:conda.BUILD")},
    environ = ["CONDA_PREFIX"],
)

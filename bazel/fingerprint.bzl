"""Derives the compiler's fingerprint from everything that it is built from."""

load(":ingredients.bzl", "IngredientsInfo", "ingredients", "without_warnings")

_COMMAND = """
set -euo pipefail
output=$1
shift
sum=$(sha256sum "$@" | cut -c 1-64 | sha256sum | cut -c 1-64)
echo "\\"$sum\\"" > "$output"
"""

def _fingerprint_impl(ctx):
    infos = [dep[IngredientsInfo] for dep in ctx.attr.deps]
    files = depset(ctx.files.srcs, transitive = [info.files for info in infos]).to_list()
    files = sorted(files, key = lambda file: file.short_path)
    flags = without_warnings(ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts)
    flags += sorted(depset(transitive = [info.flags for info in infos]).to_list())

    manifest = ctx.actions.declare_file(ctx.label.name + ".manifest")
    ctx.actions.write(manifest, "\n".join([file.short_path for file in files] + flags) + "\n")
    ctx.actions.run_shell(
        inputs = [manifest] + files,
        outputs = [ctx.outputs.out],
        arguments = [file.path for file in [ctx.outputs.out, manifest] + files],
        command = _COMMAND,
        mnemonic = "Fingerprint",
        use_default_shell_env = True,
    )

fingerprint = rule(
    doc = "Writes a SHA-256 of sources and compile flags as a C++ string literal. Compiles nothing.",
    implementation = _fingerprint_impl,
    attrs = {
        "deps": attr.label_list(
            doc = "C++ libraries, which count with all that they depend on.",
            aspects = [ingredients],
        ),
        "out": attr.output(mandatory = True),
        "srcs": attr.label_list(doc = "Further files that count.", allow_files = True),
    },
    fragments = ["cpp"],
)

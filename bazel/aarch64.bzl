"""Cross-builds small programs for AArch64 Linux."""

load(":ingredients.bzl", "IngredientsInfo", "ingredients")

# libstdc++ refers to these only weakly, so a static link would drop them.
_THREAD_FUNCTIONS = ["__pthread_key_create", "pthread_create", "pthread_detach", "pthread_join"]
_LINK_FLAGS = ["-static", "-pthread"] + ["-Wl,--undefined=" + name for name in _THREAD_FUNCTIONS]

def _aarch64_binary_impl(ctx):
    libraries = [dep[IngredientsInfo].files for dep in ctx.attr.deps]
    files = depset(ctx.files.srcs, transitive = libraries).to_list()
    headers = [file for file in files if file.extension != "cc"]

    def run_compiler(arguments, inputs, output):
        ctx.actions.run(
            executable = ctx.file._compiler,
            arguments = arguments + ["-o", output.path],
            inputs = inputs,
            outputs = [output],
            mnemonic = "CrossCompile",
            use_default_shell_env = True,
        )

    flags = ["-std=c++20", "-O2", "-I."] + ctx.fragments.cpp.copts
    objects = []
    for source in [file for file in files if file.extension == "cc"]:
        objects.append(ctx.actions.declare_file("_%s/%s.o" % (ctx.label.name, source.short_path)))
        run_compiler(flags + ["-c", source.path], [source] + headers, objects[-1])
    program = ctx.actions.declare_file(ctx.label.name)
    run_compiler([file.path for file in objects] + _LINK_FLAGS, objects, program)
    return DefaultInfo(files = depset([program]), runfiles = ctx.runfiles([program]))

aarch64_binary = rule(
    doc = "A static program, from the same sources as the libraries that it names.",
    implementation = _aarch64_binary_impl,
    attrs = {
        "deps": attr.label_list(
            doc = "C++ libraries that need only the standard library and POSIX.",
            aspects = [ingredients],
        ),
        "srcs": attr.label_list(allow_files = [".cc", ".h"]),
        "_compiler": attr.label(
            default = "@conda//:bin/aarch64-conda-linux-gnu-g++",
            allow_single_file = True,
        ),
    },
    fragments = ["cpp"],
)

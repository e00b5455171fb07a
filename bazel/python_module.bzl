"""Native Python modules that need no more of a machine than its C library."""

def python_module(name, python, srcs, deps, defines = []):
    """Builds a nanobind module.

    Args:
      name: the module's file name.
      python: the repository of that Python's headers.
      srcs: the module's own sources.
      deps: C++ libraries that need only the standard library.
      defines: for the module and for nanobind.
    """
    native.cc_binary(
        name = name,
        srcs = srcs + ["@conda//:nanobind_sources"],
        copts = ["-fno-strict-aliasing", "-fvisibility=hidden"],
        # The process may have loaded an older C++ library, so the module keeps its own to itself.
        linkopts = ["-l:libstdc++.a", "-Wl,--version-script=$(location exports.map)"],
        linkshared = True,
        local_defines = defines + ["NB_COMPACT_ASSERTIONS"],
        tags = ["manual"],
        deps = deps + ["@conda//:nanobind", "@%s//:headers" % python],
        additional_linker_inputs = ["exports.map"],
    )

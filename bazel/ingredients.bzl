"""Collects the sources and flags of a C++ target and of all that it depends on."""

IngredientsInfo = provider(
    "What a C++ target and its dependencies are built from.",
    fields = {"files": "depset of sources", "flags": "depset of strings"},
)

def without_warnings(flags):
    return [flag for flag in flags if not flag.startswith("-W")]

def _ingredients_impl(target, ctx):
    files = []
    for attribute in ["srcs", "hdrs", "textual_hdrs"]:
        files += getattr(ctx.rule.files, attribute, [])

    # Link options are left out: they hold the path of the environment, which differs by machine.
    flags = []
    for attribute in ["copts", "defines", "local_defines"]:
        for flag in without_warnings(getattr(ctx.rule.attr, attribute, [])):
            flags.append("%s %s" % (target.label, flag))

    deps = getattr(ctx.rule.attr, "deps", []) + getattr(ctx.rule.attr, "implementation_deps", [])
    return IngredientsInfo(
        files = depset(files, transitive = [dep[IngredientsInfo].files for dep in deps]),
        flags = depset(flags, transitive = [dep[IngredientsInfo].flags for dep in deps]),
    )

ingredients = aspect(
    implementation = _ingredients_impl,
    attr_aspects = ["deps", "implementation_deps"],
)

"""Unity builds. Most of a source's compile time goes on headers that its neighbours share."""

# More would save little, and would slow the rebuild after an edit.
_MAX_SOURCES = 8

# #line keeps messages and __FILE__ on the real source.
_JOIN = """awk 'FNR == 1 { print "#line 1 \\"" FILENAME "\\"" } 1' $(SRCS) > $@"""

def _joined(name, sources, suffix):
    if len(sources) < 2:
        return sources
    count = (len(sources) + _MAX_SOURCES - 1) // _MAX_SOURCES
    outputs = ["%s_unity%d%s" % (name, i, suffix) for i in range(count)]
    for i, output in enumerate(outputs):
        native.genrule(
            name = "join_" + output,
            srcs = sources[i * len(sources) // count:(i + 1) * len(sources) // count],
            outs = [output],
            cmd = _JOIN,
            visibility = ["//visibility:private"],
        )
    return outputs

def unity(name, srcs):
    """Joins a target's sources into a few. Their file-private names must therefore differ.

    Args:
      name: a prefix that is unique in the package.
      srcs: sources and private headers.

    Returns:
      The target's srcs.
    """

    # Tests stay apart, since .bazelrc gives them other flags.
    tests = [src for src in srcs if src.endswith("_test.cc")]
    sources = [src for src in srcs if src.endswith(".cc") and src not in tests]
    headers = [src for src in srcs if not src.endswith(".cc")]
    return _joined(name, tests, "_test.cc") + _joined(name, sources, ".cc") + headers

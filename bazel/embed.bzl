"""A file's bytes as a C++ array."""

def embed(name, src, variable):
    """Writes NAME.inc, which defines the array.

    Args:
      name: of the rule and its output.
      src: the file.
      variable: the array's name.
    """
    native.genrule(
        name = name,
        srcs = [src],
        outs = [name + ".inc"],
        cmd = """{
            echo "constexpr unsigned char %s[] = {  // NOLINT"
            od -An -v -tu1 $< | sed -E 's/[0-9]+/&,/g'
            echo "};"
        } > $@""" % variable,
    )

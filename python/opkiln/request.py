"""What a client sends."""

import os
from pathlib import Path

from opkiln.errors import GraphError
from opkiln.graph import Graph
from opkiln.locations import in_python_terms

# The server's limit of 16 MiB is on the whole message.
_MAX_BYTES = (16 << 20) - 1024
_SUFFIXES = (".okg", ".json", ".info", ".pb", ".binpb")

Source = Graph | str | bytes | os.PathLike[str]


def contents_of(source: Source) -> bytes:
    """In any form that the server can detect."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        with Path(source).open("rb") as file:
            contents = file.read(_MAX_BYTES + 1)
    else:
        contents = source if isinstance(source, bytes) else str(source).encode()
    if len(contents) > _MAX_BYTES:
        raise GraphError("the graph is larger than a request may be: 16 MiB")
    return contents


def explained(error: GraphError, source: Source) -> GraphError:
    return in_python_terms(error, source.text) if isinstance(source, Graph) else error


def _is_path(text: str) -> bool:
    if "\n" in text:
        return False
    # Unlike Path's, this test takes a line that is too long for a file name.
    if os.path.exists(text):  # noqa: PTH110
        return True
    return text.lower().endswith(_SUFFIXES) or ("=" not in text and "{" not in text)

"""Where in the user's Python a request, or one of its statements, comes from."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from opkiln.errors import GraphError

_PACKAGE = f"{Path(__file__).parent}{os.sep}"
# A traced function reaches us through their operators and functions.
_LIBRARIES = ("numpy", "torch")
_PLACE = re.compile(r"line (\d+), column \d+(?:, in '(?:[^'\\]|\\.)*')?")

# For each line of a text, "file:line" or "".
Locations = Sequence[str]


def callers_line() -> str:
    """As "file:line"."""
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES
    ):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


class Located(str):
    """Lines of the text form that remember which lines of Python wrote them."""

    locations: Locations

    @staticmethod
    def here(text: str) -> "Located":
        located = Located(text)
        located.locations = [callers_line()] * (text.count("\n") + 1)
        return located

    @staticmethod
    def joined(parts: Sequence[str], indent: str = "") -> "Located":
        """With `indent` before each part."""
        located = Located("\n".join(indent + part for part in parts))
        located.locations = [
            location
            for part in parts
            for location in getattr(part, "locations", None) or [""] * (part.count("\n") + 1)
        ]
        return located


def in_python_terms(error: GraphError, text: object) -> GraphError:
    """With lines of Python for the places in `text`, which nobody has seen if it was traced."""
    if not isinstance(text, Located):
        return error

    def replace(place: re.Match[str]) -> str:
        number = int(place[1])
        return (number <= len(text.locations) and text.locations[number - 1]) or place[0]

    return GraphError(_PLACE.sub(replace, str(error)))

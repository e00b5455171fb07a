"""What a client sends."""

import hashlib
import os
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from opkiln.errors import GraphError
from opkiln.files import write_atomically
from opkiln.graph import Graph

VERSION = metadata.version("opkiln")
# The server's limit of 16 MiB is on the whole message.
MAX_BYTES = (16 << 20) - 1024

Source = Graph | str | bytes | os.PathLike[str]

_SUFFIXES = (".okg", ".json", ".info", ".pb", ".binpb")


@dataclass(frozen=True)
class Request:
    contents: bytes  # In any form that the server can detect.
    target: str

    @staticmethod
    def of(source: Source, target: str) -> "Request":
        if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
            with Path(source).open("rb") as file:
                contents = file.read(MAX_BYTES + 1)
        else:
            contents = source if isinstance(source, bytes) else str(source).encode()
        if len(contents) > MAX_BYTES:
            raise GraphError("the graph is larger than a request may be: 16 MiB")
        return Request(contents, target)

    @property
    def digest(self) -> str:
        """Names the graph as it is written, whatever the target."""
        return hashlib.sha256(self.contents).hexdigest()

    def record(self, folder: Path) -> None:
        """Writes a file that `opkiln warm` takes. It detects the form, so one suffix serves all."""
        path = folder / f"{self.digest[:32]}.okg"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(path, self.contents)


def _is_path(text: str) -> bool:
    if "\n" in text:
        return False
    # Unlike Path's, this test takes a line that is too long for a file name.
    if os.path.exists(text):  # noqa: PTH110
        return True
    return text.lower().endswith(_SUFFIXES) or ("=" not in text and "{" not in text)

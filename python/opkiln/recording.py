"""The files of a recording. docs/python.md describes them."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from opkiln.files import write_atomically
from opkiln.locations import callers_line


def add_request(folder: Path, contents: bytes, lines: Sequence[str]) -> None:
    """Writes a file that `opkiln warm` takes. It detects the form, so one suffix serves all."""
    path = _path_for(folder, contents, ".okg")
    if not path.exists():
        text = "".join(f"{line}\n" for line in lines or [callers_line()])
        _write(path.with_suffix(".source"), os.fsencode(text))
        _write(path, contents)


def add_shapes(folder: Path, contents: bytes) -> None:
    path = _path_for(folder, contents, ".shapes")
    if not path.exists():
        _write(path, contents)


def read_shapes(folder: Path) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.glob("*.shapes"))]


def _path_for(folder: Path, contents: bytes, suffix: str) -> Path:
    return folder / f"{hashlib.sha256(contents).hexdigest()[:32]}{suffix}"


def _write(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, contents)

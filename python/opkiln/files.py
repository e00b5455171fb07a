"""Files that other processes read or write at the same time."""

import os
from pathlib import Path


def write_atomically(path: Path, contents: bytes, mode: int = 0o666) -> None:
    """Through a hidden file beside it, which readers pass over. The umask applies to `mode`."""
    draft = path.with_name(f".{os.urandom(16).hex()}")
    try:
        draft.touch(mode)
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

"""Files that several processes share."""

import os
import stat
import uuid
from pathlib import Path


def home_path() -> Path:
    """The per-user folder, on node-local disk."""
    return Path(os.environ.get("OPKILN_HOME") or f"/var/tmp/opkiln-{os.geteuid()}").absolute()


def make_private_folder(path: Path) -> None:
    """Raises PermissionError if someone else could plant code in it."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    info = path.stat()
    if info.st_uid != os.geteuid() or path.lstat().st_uid not in (0, os.geteuid()):
        raise PermissionError(f"{path} belongs to another user")
    if info.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"other users may write to {path}")


def write_atomically(path: Path, data: bytes) -> None:
    """A reader sees all of the data, or the file as it was."""
    temporary = path.with_name(f".{uuid.uuid4().hex}")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)

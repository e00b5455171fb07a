"""Folders for files that a job executes or unpickles, to which only its user may write."""

import os
import stat
from pathlib import Path


def private_folder(home: Path, name: str) -> Path:
    """Makes it if it is absent. Raises OSError."""
    for path in (home, home / name):
        path.mkdir(0o700, parents=True, exist_ok=True)
        if not is_private(path, stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"other users may write to {path}; set OPKILN_HOME")
    return home / name


def is_private(path: Path, forbidden_modes: int) -> bool:
    """In a shared folder, someone else may have left a link under our name."""
    try:
        target, link = path.stat(), path.lstat()
    except OSError:
        return False
    is_owned = target.st_uid == os.geteuid() and link.st_uid in (os.geteuid(), 0)
    return is_owned and not target.st_mode & forbidden_modes

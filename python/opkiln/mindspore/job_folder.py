"""Where a job keeps the libraries that MindSpore loads."""

import atexit
import contextlib
import fcntl
import functools
import os
import shutil
import tempfile
import time
from pathlib import Path

from opkiln.home import private_folder
from opkiln.settings import home_path

_SECONDS_TO_LOCK = 60  # A newer folder may belong to a job that is just starting.


@functools.cache
def job_folder() -> Path:
    """New for each job, since MindSpore would reuse any files in it, whoever wrote them."""
    parent = private_folder(home_path(), "mindspore")
    for other in parent.iterdir():
        _remove_if_abandoned(other)
    folder = Path(tempfile.mkdtemp(dir=parent))
    # The descriptor stays open, so the lock ends with the job, also if that is killed.
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)
    atexit.register(_remove, folder, os.getpid())
    return folder


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # Not a forked worker of a dataset.
        shutil.rmtree(folder, ignore_errors=True)


def _remove_if_abandoned(folder: Path) -> None:
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        if time.time() - os.fstat(descriptor).st_mtime > _SECONDS_TO_LOCK:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)

"""The node-local cache of kernels: one file each, so processes share it without locks."""

import contextlib
import hashlib
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from opkiln.compiled import CompiledKernel, is_of_this_release
from opkiln.errors import ArtifactError
from opkiln.files import make_private_folder, write_atomically
from opkiln.request import Request

# After this long a server is asked again, so that an upgraded compiler's kernels arrive.
FRESH_SECONDS = 24 * 3600
_NAME_PREFIX = "0.1.0"  # Part of format 1, whatever the release.


class Entry(NamedTuple):
    kernel: CompiledKernel
    is_fresh: bool


class LocalCache:
    """A file's modification time says when it was fetched, and its access time when it was used."""

    def __init__(self, home: Path, max_bytes: int) -> None:
        """Raises OSError if the folder cannot be made, or is not private."""
        self._folder = home / "kernels"
        self._max_bytes = max_bytes
        make_private_folder(home)
        make_private_folder(self._folder)

    def get(self, request: Request) -> Entry | None:
        path = self._path_of(request)
        try:
            fetched = path.stat().st_mtime
            data = path.read_bytes()
            kernel = CompiledKernel.decode(data)
        except (OSError, ArtifactError):
            return None
        now = time.time()
        # Set by hand, since most file systems are mounted not to.
        with contextlib.suppress(OSError):
            os.utime(path, (now, fetched))
        # An upgrade may have mended the compiler, so it does not wait for the entry to age.
        return Entry(kernel, now - fetched < FRESH_SECONDS and is_of_this_release(data))

    def put(self, kernels: Mapping[Request, CompiledKernel]) -> None:
        """Raises OSError if the disk refuses."""
        try:
            for request, kernel in kernels.items():
                write_atomically(self._path_of(request), kernel.encode())
        finally:
            self._trim()

    def _path_of(self, request: Request) -> Path:
        identity = f"{_NAME_PREFIX} {request.target} {request.digest}"
        return self._folder / hashlib.sha256(identity.encode()).hexdigest()

    def _trim(self) -> None:
        """Removes the least recently used files, among them any that a killed writer left."""
        files = []
        for path in self._folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                info = path.stat()
                files.append((info.st_atime, max(info.st_size, info.st_blocks * 512), path))
        total = 0
        for _, size, path in sorted(files, reverse=True):
            total += size
            if total > self._max_bytes:
                path.unlink(missing_ok=True)

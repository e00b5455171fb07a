"""The files that hold traces. They are pickles, so only the user's own are read."""

import contextlib
import hashlib
import os
import pickle
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache

from opkiln.files import write_atomically
from opkiln.home import is_private, private_folder
from opkiln.settings import Settings
from opkiln.torch.cache_key import versions
from opkiln.torch.loader import Kernels

# Each write lists the folder, to trim it.
_MAX_FILES = 2000


@dataclass(frozen=True)
class TraceFile:
    trace: bytes
    kernels: Kernels

    def encode(self, key: str) -> bytes:
        body = pickle.dumps(self)
        return _header(key, body) + b"\n" + body

    @staticmethod
    def decode(data: bytes, key: str) -> "TraceFile | None":
        """None if it is damaged, or for another key, or from another version."""
        header, _, body = data.partition(b"\n")
        return pickle.loads(body) if header == _header(key, body) else None


def _header(key: str, body: bytes) -> bytes:
    return f"opkiln trace {versions()} {key} {hashlib.sha256(body).hexdigest()}".encode()


def read_all(key: str, settings: Settings) -> Iterator[TraceFile]:
    """One key has several files if its traces are for different ranges of sizes."""
    # Where load_cache_artifacts puts them. They come first, since they hold kernels too.
    loaded = Path(AOTAutogradCache._get_tmp_dir_for_key(key))
    paths: list[Path] = []
    # PyTorch makes these folders with the user's umask, which may trust the user's group.
    if all(is_private(path, stat.S_IWOTH) for path in (loaded, *loaded.parents[:2])):
        paths += loaded.glob("[!.]*")
    if folder := _own_folder(settings):
        paths += folder.glob(f"{key}-*")
    for path in paths:
        with contextlib.suppress(OSError):
            if is_private(path, stat.S_IWOTH) and (
                file := TraceFile.decode(path.read_bytes(), key)
            ):
                os.utime(path)
                yield file


def write(key: str, trace: bytes, settings: Settings) -> None:
    """Without kernels, so that an upgraded server's reach the job. A failure is a later miss."""
    if not (folder := _own_folder(settings)):
        return
    data = TraceFile(trace, {}).encode(key)
    with contextlib.suppress(OSError):
        path = folder / f"{key}-{hashlib.sha256(data).hexdigest()[:16]}"
        write_atomically(path, data, mode=0o600)
        _trim(folder, settings.local_cache_mib * 2**20)


def _trim(folder: Path, max_bytes: float) -> None:
    files = [(path.stat(), path) for path in folder.iterdir()]
    files.sort(key=lambda file: file[0].st_mtime, reverse=True)
    total = 0
    for count, (status, path) in enumerate(files):
        total += status.st_size
        if total > max_bytes or count >= _MAX_FILES:
            path.unlink(missing_ok=True)


def _own_folder(settings: Settings) -> Path | None:
    if settings.local_cache_mib == 0:
        return None
    try:
        return private_folder(settings.home, "traces")
    except OSError:
        return None

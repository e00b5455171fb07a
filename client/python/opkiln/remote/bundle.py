"""Kernels from a bundle. docs/bundles.md gives its format."""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from opkiln.errors import ArtifactError, ServerError
from opkiln.relay import Answer
from opkiln.remote.messages import kernel_of, message_type
from opkiln.request import Request

_MAGIC = b"opkiln bundle "
_HEADER = _MAGIC + b"1 "


def look_up(path: Path, requests: Sequence[Request]) -> Iterator[Answer]:
    try:
        responses, artifacts = _read(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise ArtifactError(f"cannot read the bundle {path}: {error.strerror}") from None
    for position, request in enumerate(requests):
        if response := responses.get(request):
            response.cache_hit = True
            yield position, kernel_of(response, artifacts[response.digest])
        else:
            yield position, ServerError(f"the kernel is not in {path}")


@functools.lru_cache(maxsize=1)
def _read(path: Path, _changed_at: int) -> tuple[dict[Request, Any], Any]:
    with path.open("rb") as file:
        header = file.readline(128)
        if not header.startswith(_MAGIC):
            raise ArtifactError(f"{path} is not a bundle")
        if not header.startswith(_HEADER):
            raise ArtifactError(f"{path} is a bundle of a later version; upgrade opkiln")
        body = file.read()
    if header != b"%s%s\n" % (_HEADER, hashlib.sha256(body).hexdigest().encode()):
        raise ArtifactError(f"{path} is damaged or cut short")
    bundle = message_type("Bundle").FromString(body)
    responses = {
        Request(entry.request.file.contents, entry.request.target.name): entry.response
        for entry in bundle.entries
        if entry.HasField("response") and entry.request.HasField("file")
        if not entry.request.target.tile
    }
    return responses, bundle.artifacts

"""Lets a job start with the sizes dynamic that turned out so when it was recorded.

Dynamo takes a size for static until it sees another value, so the first batch's length would be in
requests that no other run makes. Its own profile is a pickle that is keyed by hashes of whole files
and of closures, so this one is kept beside it, in the .shapes files of docs/python.md.
"""

import dataclasses
import functools
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch._dynamo import pgo

from opkiln import recording, relay
from opkiln.client import Client
from opkiln.errors import ArtifactError
from opkiln.settings import Settings

_FORMAT = "opkiln shapes 1"


class _Frame(NamedTuple):
    file: str  # Without its folder, which differs between machines.
    function: str
    has_gradients: bool  # Evaluation may vary sizes that training never does.
    line: int


# For each of a frame's inputs, what is dynamic: such as "size 1 of 2", "stride 0 of 2" or "value".
_Profile = dict[_Frame, dict[str, set[str]]]

_seen: _Profile = {}
_unwritten: set[_Frame] = set()


@functools.cache
def install() -> None:
    """It must come before Dynamo reads a frame's inputs, which is before it calls a back end."""
    update = pgo.update_automatic_dynamic

    def update_with_profile(tx: Any, name: str, entry: Any, **settings: Any) -> Any:
        frame = _frame_of(tx.f_code)
        merged = update(tx, name, _widen(entry, _recorded_for(frame).get(name, set())), **settings)
        _seen.setdefault(frame, {}).setdefault(name, set()).update(_dynamic_parts(entry, merged))
        _unwritten.add(frame)
        return merged

    setattr(pgo, update.__name__, update_with_profile)


def read(client: Client) -> _Profile:
    """From the client's bundle and its recording. Raises ArtifactError if one cannot be read."""
    bundle = client.settings.bundle
    stamp = bundle.stat().st_ctime_ns if bundle and bundle.exists() else None
    return _read(client.settings, stamp, client.record_folder)


def write(folder: Path | None) -> None:
    """Adds the frames that have been traced since the last call."""
    while _unwritten:
        frame = _unwritten.pop()
        if folder:
            inputs = {name: sorted(parts) for name, parts in _seen[frame].items() if parts}
            fields = {"format": _FORMAT, **frame._asdict(), "dynamic": inputs}
            recording.add_shapes(folder, json.dumps(fields, sort_keys=True).encode())


@functools.cache
def _read(settings: Settings, _bundle_stamp: int | None, folder: Path | None) -> _Profile:
    bundled = relay.bundled_shapes(settings) if settings.bundle else []
    return _parse([*bundled, *(recording.read_shapes(folder) if folder else [])])


def _parse(files: Iterable[bytes]) -> _Profile:
    profile: _Profile = {}
    for contents in files:
        try:
            fields = json.loads(contents)
            if fields["format"] != _FORMAT:
                continue
            inputs = profile.setdefault(_Frame(*(fields[name] for name in _Frame._fields)), {})
            for name, parts in fields["dynamic"].items():
                inputs.setdefault(name, set()).update(parts)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ArtifactError(f"a .shapes file of the recording is damaged: {error}") from None
    return profile


def _frame_of(code: Any) -> _Frame:
    name = Path(code.co_filename).name
    return _Frame(name, code.co_name, torch.is_grad_enabled(), code.co_firstlineno)


def _recorded_for(frame: _Frame) -> dict[str, set[str]]:
    """An edit may have moved the function, so the nearest of that name counts."""
    if not os.environ.get("OPKILN_BUNDLE") and not os.environ.get("OPKILN_RECORD"):
        return {}
    try:
        profile = read(Client())
    except (ArtifactError, ValueError):
        return {}  # The back end raises it, where Dynamo does not take it for its own fault.
    alike = (other for other in profile if other[:-1] == frame[:-1])
    nearest = min(alike, key=lambda other: abs(other.line - frame.line), default=None)
    return profile[nearest] if nearest else {}


def _parts_of(kind: str, values: Any) -> list[str]:
    rank = len(values) if isinstance(values, tuple) else 0
    return [f"{kind} {axis} of {rank}" for axis in range(rank)]


def _widen(entry: Any, dynamic: set[str]) -> Any:
    changes: dict[str, Any] = {"scalar": pgo.auto_dynamic} if "value" in dynamic else {}
    for kind in ("size", "stride"):
        values = getattr(entry, kind)
        if parts := _parts_of(kind, values):
            pairs = zip(parts, values, strict=True)
            changes[kind] = tuple(pgo.auto_dynamic if part in dynamic else x for part, x in pairs)
    return dataclasses.replace(entry, **changes)


def _dynamic_parts(entry: Any, merged: Any) -> set[str]:
    """Dynamo specialises a size of 0 or 1 in any case, so this trace has none for other values."""
    if not isinstance(entry.size, tuple):
        return {"value"} if merged.scalar is pgo.auto_dynamic else set()
    sizes = enumerate(_parts_of("size", entry.size))
    strides = enumerate(_parts_of("stride", entry.stride))
    return {
        *(part for i, part in sizes if merged.is_size_dynamic(i) and entry.size[i] not in (0, 1)),
        *(part for i, part in strides if merged.is_stride_dynamic(i)),
    }

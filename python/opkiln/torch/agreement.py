"""Keeps replicas on the same code, where a difference in rounding would make them drift apart.

Ranks need not compile at the same time, so a collective could hang. Instead, each region has one
decision in the job's store. The first rank that has a kernel writes it there. A rank that has none
waits for that, until all ranks have failed or its patience ends, and only then writes "no kernel".
"""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch.distributed as dist

from opkiln.compiled import CompiledKernel
from opkiln.errors import Error, ServerError
from opkiln.graph import Graph

Region = tuple[Graph, str]  # With its device's type, but not its number, which differs by rank.
Result = CompiledKernel | Error

_PART_BYTES = 4 << 20  # A TCPStore drops the connection at a value of over 8 MiB.
_MAX_REASON = 1000
_POLL_SECONDS = 0.05


def has_replicas() -> bool:
    return dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1


def agree(ours: Mapping[Region, Result], patience: float) -> dict[Region, Result]:
    """Waits only for kernels that this rank lacks, and for `patience` seconds in all."""
    store = dist.distributed_c10d._get_default_store()
    ballots = {region: _Ballot(store, region) for region in ours}
    for region, ballot in ballots.items():
        ballot.cast(ours[region])
    deadline = time.monotonic() + patience
    return {region: ballot.outcome(ours[region], deadline) for region, ballot in ballots.items()}


class _Ballot:
    def __init__(self, store: Any, region: Region) -> None:
        self._store = store
        request, device_type = region
        name = f"opkiln/2/{device_type}/{hashlib.sha256(request.text.encode()).hexdigest()}"
        number = 0
        while _has_lapsed(self._read(f"{name}/{number}")):
            number += 1
        self._key = f"{name}/{number}"

    def cast(self, ours: Result) -> None:
        if self._read(self._key):
            return
        if isinstance(ours, Error):
            if self._store.add(f"{self._key}/failed/{dist.get_rank()}", 1) == 1:
                self._store.add(f"{self._key}/failed", 1)
            return
        data = ours.encode()
        name = f"opkiln/2/parts/{hashlib.sha256(data).hexdigest()}"
        starts = range(0, len(data), _PART_BYTES)
        for start in starts:
            self._store.set(f"{name}/{start}", data[start : start + _PART_BYTES])
        self._propose({"parts": [f"{name}/{start}" for start in starts]})

    def outcome(self, ours: Result, deadline: float) -> Result:
        while not (decision := self._read(self._key)):
            all_have_failed = self._store.add(f"{self._key}/failed", 0) >= dist.get_world_size()
            if all_have_failed or time.monotonic() >= deadline:
                reason = f"on rank {dist.get_rank()}, {ours}"[:_MAX_REASON]
                self._propose({"reason": reason, "restarts": _restarts(), "time": time.time()})
            else:
                time.sleep(_POLL_SECONDS)
        if "reason" in decision:
            return ServerError(decision["reason"])
        return CompiledKernel.decode(b"".join(map(self._store.get, decision["parts"])))

    def _propose(self, decision: dict[str, Any]) -> None:
        self._store.compare_set(self._key, "", json.dumps(decision))

    def _read(self, key: str) -> dict[str, Any]:
        return json.loads(self._store.get(key)) if self._store.check([key]) else {}


def _has_lapsed(decision: dict[str, Any]) -> bool:
    """torchrun's store outlives its workers, but "no kernel" must not.

    Each node counts only the restarts that its own workers caused, so the time is asked as well.
    """
    if "reason" not in decision:
        return False
    return bool(decision["restarts"] < _restarts() or decision["time"] < _process_start())


def _restarts() -> int:
    return int(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"))


def _process_start() -> float:
    ticks_after_boot = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks_after_boot / os.sysconf("SC_CLK_TCK")
    return time.time() - age

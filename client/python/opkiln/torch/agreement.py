"""Keeps replicas on the same code, where a difference in rounding would make them drift apart.

Ranks need not compile at the same time, so a collective could hang. Instead, the first rank to
reach a region writes its kernel, or that it has none, to the job's store. All ranks follow that.
"""

import hashlib

import torch.distributed as dist

from opkiln.compiled import CompiledKernel
from opkiln.errors import Error, ServerError
from opkiln.graph import Graph

_NO_KERNEL = b"none: "


def has_replicas() -> bool:
    return dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1


def agree(request: Graph, device_type: str, ours: CompiledKernel | Error) -> CompiledKernel | Error:
    store = dist.distributed_c10d._get_default_store()
    # Without a GPU's number, which differs between ranks.
    key = f"opkiln/1/{device_type}/" + hashlib.sha256(request.text.encode()).hexdigest()
    if isinstance(ours, Error):
        proposal = _NO_KERNEL + f"on rank {dist.get_rank()}, {ours}".encode()
    else:
        proposal = ours.encode()
    decision: bytes = store.compare_set(key, "", proposal)  # type: ignore[arg-type]
    if decision.startswith(_NO_KERNEL):
        return ServerError(decision.removeprefix(_NO_KERNEL).decode())
    return CompiledKernel.decode(decision)

"""Loaded kernels."""

import functools
import math
import os
import sys
from collections.abc import Sequence
from typing import Any

from opkiln import _native
from opkiln.compiled import CompiledKernel
from opkiln.errors import ArgumentError

_CACHE_LINE = 64
_LONG_NAMES = {
    "bool": "bool",
    "bf16": "bfloat16",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def load(compiled: CompiledKernel) -> _native.Kernel:
    parameters = (*compiled.inputs, *compiled.outputs)
    names = [parameter.name for parameter in sorted(parameters, key=lambda p: p.slot)]
    return _native.Kernel(compiled.artifact, names, [parameter.slot for parameter in parameters])


class Kernel:
    """Machine code for this CPU. It needs no client or server, and threads may share it."""

    def __init__(self, compiled: CompiledKernel) -> None:
        self.key = compiled.key
        self.digest = compiled.digest
        self.cache_hit = compiled.cache_hit
        self.inputs = compiled.inputs
        self.outputs = compiled.outputs
        self._compiled = compiled
        self._native = load(compiled)

    def __reduce__(self) -> tuple[type["Kernel"], tuple[CompiledKernel]]:
        return Kernel, (self._compiled,)

    def __call__(self, /, *inputs: object, out: object = None, **named: object) -> Any:
        """Runs on all cores, with the GIL released and without copying any array.

        Inputs come in the graph's order or by name, and a scalar may be a Python number. The result
        is the graph's one output, a tuple of several, or None. They are PyTorch tensors if an input
        is one and otherwise NumPy arrays, unless `out` gives the arrays to write.
        """
        arrays = self._in_order(inputs, named)
        outputs: list[object] = []

        def allocate(shapes: list[list[int]]) -> list[object]:
            if out is None:
                outputs.extend(self._allocate(shapes, arrays))
            else:
                outputs.extend(out if isinstance(out, tuple | list) else [out])
            return outputs

        self._native.launch(arrays, allocate, _thread_pool(os.getpid()))
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def _in_order(self, inputs: Sequence[object], named: dict[str, object]) -> list[object]:
        rest = [parameter.name for parameter in self.inputs[len(inputs) :]]
        if unknown := [name for name in named if name not in rest]:
            raise ArgumentError(f"{unknown[0]!r} is not an input, or is given twice")
        if missing := [name for name in rest if name not in named]:
            raise ArgumentError(f"the input {missing[0]!r} is missing")
        return [*inputs, *(named[name] for name in rest)]

    def _allocate(self, shapes: list[list[int]], inputs: list[object]) -> list[object]:
        types = zip(shapes, (_LONG_NAMES[output.dtype] for output in self.outputs), strict=True)
        torch = sys.modules.get("torch")
        if torch and any(isinstance(array, torch.Tensor) for array in inputs):
            return [torch.empty(s, dtype=getattr(torch, name), device="cpu") for s, name in types]
        return [_aligned_array(shape, name) for shape, name in types]


def _aligned_array(shape: list[int], dtype: str) -> object:
    """Kernels stream large results past the caches only if they start on a line."""
    import numpy as np  # Here, so that the relay process starts without it.

    if dtype == "bfloat16":
        raise ArgumentError("NumPy has no bf16; pass PyTorch tensors, or DLPack ones as `out`")
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % _CACHE_LINE)


@functools.cache
def _thread_pool(_pid: int) -> _native.TaskRunner:
    """One for each process, since threads do not survive a fork."""
    return _native.start_thread_pool(len(os.sched_getaffinity(0)))

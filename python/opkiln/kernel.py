"""Loaded kernels."""

import functools
import math
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from opkiln import _native, autograd, gpu
from opkiln.compiled import CompiledKernel
from opkiln.errors import ArgumentError, KernelError
from opkiln.value import LONG_DTYPE_NAMES

_Empty = Callable[[list[int], str], object]

_CACHE_LINE = 64


def load(compiled: CompiledKernel, name: str, summary: str) -> _native.Kernel | _native.GpuKernel:
    """`perf` shows the name. The summary tells a user which kernel failed on a GPU."""
    parameters = (*compiled.inputs, *compiled.outputs)
    names = tuple(parameter.name for parameter in sorted(parameters, key=lambda p: p.slot))
    slots = tuple(parameter.slot for parameter in parameters)
    if _native.is_for_gpu(compiled.artifact):
        return _gpu_kernel(compiled.artifact, names, slots, f"{summary}, with key {compiled.key}")
    return _native.Kernel(compiled.artifact, names, slots, name)


@functools.cache
def _gpu_kernel(
    artifact: bytes, names: tuple[str, ...], slots: tuple[int, ...], name: str
) -> _native.GpuKernel:
    """Code is never unloaded from a GPU, so equal kernels share theirs."""
    return _native.GpuKernel(artifact, names, slots, name)


class Kernel:
    """Code for this CPU or for GPUs. It needs no client or server, and threads may share it."""

    def __init__(self, compiled: CompiledKernel) -> None:
        self.key = compiled.key
        self.digest = compiled.digest
        self.cache_hit = compiled.cache_hit
        self.inputs = compiled.inputs
        self.outputs = compiled.outputs
        self._compiled = compiled
        self._names = [parameter.name for parameter in (*self.inputs, *self.outputs)]
        self._assigned = [i for i, parameter in enumerate(self.inputs) if parameter.assigned]
        inputs, outputs = self._names[: len(self.inputs)], self._names[len(self.inputs) :]
        summary = f"({', '.join(inputs)}) -> ({', '.join(outputs)})"
        self._native = load(compiled, f"opkiln::{self.key[:12]}", summary)

    def __reduce__(self) -> tuple[type["Kernel"], tuple[CompiledKernel]]:
        return Kernel, (self._compiled,)

    def __call__(
        self, /, *inputs: object, out: object = None, stream: object = None, **named: object
    ) -> Any:
        """Runs on several threads, with the GIL released and without copying any array.

        Inputs come in the graph's order or by name, and a scalar may be a Python number. The result
        is the graph's one output, a tuple of several, or None. They are PyTorch tensors if an input
        is one and otherwise NumPy arrays, unless `out` gives the arrays to write.

        A GPU's kernel is only queued: on `stream`, or else on PyTorch's current stream.
        """
        if stream is not None and any(p.name == "stream" for p in self.inputs[len(inputs) :]):
            named["stream"], stream = stream, None
        arrays = self._in_order(inputs, named)
        outputs = [] if out is None else list(out) if isinstance(out, tuple | list) else [out]
        if autograd.has_tensors(arrays + outputs):
            self._launch_on_tensors(arrays, outputs, stream, allocates=out is None)
        else:
            self._launch(arrays, outputs, stream, allocates=out is None)
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def _launch_on_tensors(
        self, arrays: list[object], outputs: list[object], stream: object, allocates: bool
    ) -> None:
        autograd.check_tensors(zip(self._names, arrays + outputs, strict=False))
        written = [arrays[i] for i in self._assigned] + outputs
        try:
            self._launch(arrays, outputs, stream, allocates)
        except KernelError:
            autograd.note_writes(written)
            raise
        autograd.note_writes(written)

    def _launch(
        self, arrays: list[object], outputs: list[object], stream: object, allocates: bool
    ) -> None:
        def allocate(empty: _Empty, shapes: list[list[int]]) -> list[object]:
            if allocates:
                dtypes = (LONG_DTYPE_NAMES[output.dtype] for output in self.outputs)
                outputs.extend(map(empty, shapes, dtypes))
            return outputs

        if isinstance(self._native, _native.GpuKernel):
            with gpu.placed(arrays + outputs, stream) as place:
                place.launch(self._native, arrays, functools.partial(allocate, place.empty))
        elif stream is not None:
            raise ArgumentError("a kernel for the CPU takes no stream")
        else:
            on_cpu = functools.partial(allocate, _cpu_allocator(arrays))
            self._native.launch(arrays, on_cpu, _thread_pool(os.getpid()))

    def _in_order(self, inputs: Sequence[object], named: dict[str, object]) -> list[object]:
        if not named and len(inputs) == len(self.inputs):
            return list(inputs)
        rest = [parameter.name for parameter in self.inputs[len(inputs) :]]
        if unknown := [name for name in named if name not in rest]:
            raise ArgumentError(f"{unknown[0]!r} is not an input, or is given twice")
        if missing := [name for name in rest if name not in named]:
            raise ArgumentError(f"the input {missing[0]!r} is missing")
        return [*inputs, *(named[name] for name in rest)]


def _cpu_allocator(inputs: list[object]) -> _Empty:
    if autograd.has_tensors(inputs):
        torch = sys.modules["torch"]
        return lambda shape, dtype: torch.empty(shape, dtype=getattr(torch, dtype), device="cpu")
    return _aligned_array


def _aligned_array(shape: list[int], dtype: str) -> object:
    """Kernels stream large results past the caches only if they start on a line."""
    import numpy as np  # Here, so that a job which only fetches kernels starts sooner.

    if dtype == "bfloat16":
        raise ArgumentError("NumPy has no bf16; pass PyTorch tensors, or DLPack ones as `out`")
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % _CACHE_LINE)


@functools.cache
def _thread_pool(_pid: int) -> _native.TaskRunner:
    """One for each process, since threads do not survive a fork."""
    return _native.start_thread_pool()

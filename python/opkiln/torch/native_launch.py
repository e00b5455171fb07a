"""Launches a loaded kernel with PyTorch's threads, streams and allocator."""

import functools
from collections.abc import Callable
from pathlib import Path

import torch
from torch._C import _to_dlpack

from opkiln import _native

Kernel = _native.Kernel | _native.GpuKernel

_RUNNER = _native.TorchRunner(str(Path(torch.__file__).parent / "lib/libtorch_cpu.so"))
# A large tensor is often fresh memory, whose faults on small pages cost more than the kernel.
_MIN_HUGE_BYTES = 4 << 20


def launch(
    kernel: Kernel,
    inputs: list[object],
    allocate: Callable[[list[list[int]]], list[object]],
    device: torch.device,
) -> None:
    """On PyTorch's threads, or on its current stream."""
    if isinstance(kernel, _native.Kernel):
        kernel.launch(inputs, allocate, _RUNNER)
        return
    stream = torch._C._cuda_getCurrentRawStream(device.index)
    scratch = functools.partial(_allocate_scratch, device)
    kernel.launch(inputs, allocate, device.index, stream, scratch, False)


def prepare_output(output: torch.Tensor) -> torch.Tensor:
    if output.nbytes >= _MIN_HUGE_BYTES and output.is_cpu:
        _native.advise_huge_pages(output.data_ptr(), output.nbytes)
    return output


def _allocate_scratch(device: torch.device, size: int) -> object:
    return _to_dlpack(torch.empty(size, dtype=torch.uint8, device=device))

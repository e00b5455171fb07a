"""How a launch finds its GPU, its stream and its memory."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from opkiln import _native
from opkiln.errors import ArgumentError

_DLPACK_CUDA = 2
# DLPack's name for the stream that the driver also calls 0.
_LEGACY_STREAM = 1


def check_gpus() -> None:
    """Raises KernelError if a kernel has failed on a GPU since that was last raised.

    It waits for nothing, so synchronise first to cover all launches so far. It also releases the
    DLPack tensors of kernels that have ended.
    """
    _native.check_gpus()


def resolve_target(target: str) -> str:
    """Turns "cuda" and "cuda:N" into that GPU's target. Raises ArtifactError if it has none."""
    match = re.fullmatch(r"cuda(?::(\d{1,4}))?", target)
    return _native.gpu_target(int(match[1] or 0)) if match else target


@dataclass(frozen=True)
class Placement:
    gpu: int
    stream: int
    torch: Any  # The module, if its allocator serves this launch.
    # PyTorch reuses memory in the order of a stream. Nothing is known of another library's.
    holds_arguments: bool

    def export(self, array: Any) -> object:
        if self.torch and isinstance(array, self.torch.Tensor):
            # Its __dlpack__ refuses all but the current device, and tensors that need gradients.
            return self.torch._C._to_dlpack(array)
        if _gpu_of(array) is None:
            return array
        return array.__dlpack__(stream=self.stream or _LEGACY_STREAM)

    def empty(self, shape: list[int], dtype: str) -> object:
        if not self.torch:
            raise ArgumentError("on a GPU, pass PyTorch tensors, or DLPack ones as `out`")
        device = self.torch.device("cuda", self.gpu)
        return self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=device)

    def launch(
        self,
        kernel: _native.GpuKernel,
        inputs: Sequence[object],
        allocate: Callable[[list[list[int]]], list[object]],
    ) -> None:
        kernel.launch(
            [self.export(array) for array in inputs],
            lambda shapes: [self.export(array) for array in allocate(shapes)],
            self.gpu,
            self.stream,
            (lambda size: self.export(self.empty([size], "uint8"))) if self.torch else None,
            self.holds_arguments,
        )


@contextlib.contextmanager
def placed(arrays: Sequence[object], stream: Any) -> Iterator[Placement]:
    """On the GPU of the first array that has one."""
    gpu = next((index for index in map(_gpu_of, arrays) if index is not None), None)
    if gpu is None:
        raise ArgumentError("the kernel is compiled for a GPU, but no argument is a CUDA tensor")
    handle = getattr(stream, "cuda_stream", stream)
    if handle is not None and not (isinstance(handle, int) and 0 <= handle < 2**64):
        raise ArgumentError(f"a stream is a torch.cuda.Stream or a handle, not {stream!r}")
    torch = sys.modules.get("torch")
    is_pytorchs = [
        bool(torch and isinstance(x, torch.Tensor)) for x in arrays if _gpu_of(x) is not None
    ]
    holds_arguments = not all(is_pytorchs)
    if not torch or not any(is_pytorchs):
        yield Placement(gpu, handle or 0, None, holds_arguments)
    elif handle is None:
        yield Placement(gpu, torch._C._cuda_getCurrentRawStream(gpu), torch, holds_arguments)
    else:
        # The allocator reuses a block in the order of the stream that was current when it gave it.
        with torch.cuda.stream(_torch_stream(torch, gpu, handle)):
            yield Placement(gpu, handle, torch, holds_arguments)


def _torch_stream(torch: Any, gpu: int, handle: int) -> object:
    if handle in (0, _LEGACY_STREAM):
        return torch.cuda.default_stream(gpu)
    return torch.cuda.ExternalStream(handle, gpu)


def _gpu_of(array: Any) -> int | None:
    if not hasattr(array, "__dlpack_device__"):
        return None
    kind, index = array.__dlpack_device__()
    return int(index) if kind == _DLPACK_CUDA else None

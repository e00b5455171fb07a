"""A GPU kernel's rule on where a tensor starts, which a view may break."""

import math

import torch

from opkiln import _native


def is_aligned(tensor: torch.Tensor) -> bool:
    size = _span(tensor) * tensor.element_size()
    return size == 0 or tensor.data_ptr() % math.gcd(_native.GPU_ALIGNMENT, size) == 0


def aligned_copy(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, since the kernel is compiled for those."""
    memory = tensor.as_strided([_span(tensor)], [1]).clone()
    return memory.as_strided(tensor.shape, tensor.stride())


def _span(tensor: torch.Tensor) -> int:
    """The elements from its first to its last, with the gaps."""
    if tensor.numel() == 0:
        return 0
    return 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))

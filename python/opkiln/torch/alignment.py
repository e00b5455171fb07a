"""Where a kernel needs a tensor to start.

A view on a GPU may start elsewhere, and so may weights that are mapped from a file.
"""

import math

import torch

from opkiln import _native
from opkiln.torch.layout import span


def is_aligned(tensor: torch.Tensor, is_for_cpu: bool) -> bool:
    size = span(tensor) * tensor.element_size()
    alignment = tensor.element_size() if is_for_cpu else math.gcd(_native.GPU_ALIGNMENT, size)
    return size == 0 or tensor.data_ptr() % alignment == 0


def aligned_copy(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, since the kernel is compiled for those."""
    memory = tensor.as_strided([span(tensor)], [1]).clone()
    return memory.as_strided(tensor.shape, tensor.stride())

"""A GPU kernel's rule on where a tensor starts, which a view may break."""

import math

import torch

from opkiln import _native
from opkiln.torch.layout import span


def is_aligned(tensor: torch.Tensor) -> bool:
    size = span(tensor) * tensor.element_size()
    return size == 0 or tensor.data_ptr() % math.gcd(_native.GPU_ALIGNMENT, size) == 0


def aligned_copy(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, since the kernel is compiled for those."""
    memory = tensor.as_strided([span(tensor)], [1]).clone()
    return memory.as_strided(tensor.shape, tensor.stride())

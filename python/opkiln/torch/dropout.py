"""Dropout whose mask follows from one seed, drawn from PyTorch's generator.

So torch.manual_seed and activation checkpointing, which restore that generator, repeat the mask.
It is the same with a kernel or without, since a server may come back between the two draws.
"""

from collections.abc import Sequence
from typing import Any

import torch

from opkiln import _native

_library = torch.library.Library("opkiln", "DEF")
_library.define("keep_mask(Tensor seed, SymInt[] shape, int threshold) -> Tensor")
keep_mask = torch.ops.opkiln.keep_mask.default

_LOW = 2**32 - 1
# Bounds the temporaries of draw_with_aten, which take some 80 bytes an element.
_PART = 1 << 21


def _draw(seed: torch.Tensor, shape: Sequence[int], threshold: int) -> torch.Tensor:
    mask = seed.new_empty(shape, dtype=torch.bool)
    _native.fill_keep_mask(mask, int(seed), threshold)
    return mask


def draw_with_aten(seed: torch.Tensor, shape: Sequence[int], threshold: int) -> torch.Tensor:
    """The same mask on the seed's own device, since reading a GPU's seed would wait for it."""
    mask = seed.new_empty(shape, dtype=torch.bool)
    flat = mask.view(-1)
    for first in range(0, len(flat), _PART):
        positions = torch.arange(first, min(first + _PART, len(flat)), device=seed.device)
        flat[first : first + _PART] = _philox(seed, positions) >= threshold
    return mask


def _philox(seed: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """The first word of Philox4x32-10. A product wraps in i64, which keeps all of its 64 bits."""
    key0, key1 = seed & _LOW, (seed >> 32) & _LOW
    a, b = positions & _LOW, positions >> 32
    c = d = torch.zeros_like(seed)
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, c = ((second >> 32) ^ b ^ key0) & _LOW, ((first >> 32) ^ d ^ key1) & _LOW
        b, d = second, first
        key0, key1 = key0 + 0x9E3779B9, key1 + 0xBB67AE85
    return a


def _describe(seed: torch.Tensor, shape: Sequence[int], _threshold: int) -> torch.Tensor:
    return seed.new_empty(shape, dtype=torch.bool)


_library.impl("keep_mask", _draw, "CPU")
_library.impl("keep_mask", draw_with_aten, "CUDA")
_library.impl("keep_mask", _describe, "Meta")


def draw_seed(device: torch.device) -> torch.Tensor:
    return torch.randint(2**63 - 1, (), device=device)


def threshold_for(p: float) -> int:
    return int(p * 2**32)


def native_dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    if train is False or not 0 < p < 1:
        return NotImplemented
    mask = keep_mask(draw_seed(x.device), x.shape, threshold_for(p))
    return x * mask * (1 / (1 - p)), mask

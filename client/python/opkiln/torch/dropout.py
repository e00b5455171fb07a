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


def _draw(seed: torch.Tensor, shape: Sequence[int], threshold: int) -> torch.Tensor:
    mask = seed.new_empty(shape, dtype=torch.bool)
    _native.fill_keep_mask(mask, int(seed), threshold)
    return mask


def _describe(seed: torch.Tensor, shape: Sequence[int], _threshold: int) -> torch.Tensor:
    return seed.new_empty(shape, dtype=torch.bool)


_library.impl("keep_mask", _draw, "CPU")
_library.impl("keep_mask", _describe, "Meta")


def native_dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    if train is False or not 0 < p < 1:
        return NotImplemented
    seed = torch.randint(2**63 - 1, (), device=x.device)
    mask = keep_mask(seed, x.shape, int(p * 2**32))
    return x * mask * (1 / (1 - p)), mask

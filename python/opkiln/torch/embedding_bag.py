"""`embedding_bag` as a gather and a sum. ATen's operator has results that only it can read."""

from typing import Any

import torch
from torch.nn import functional

from opkiln.torch.substitutes import is_plain

Tensor = torch.Tensor


def _bag_numbers(offsets: Tensor, count: int) -> Tensor:
    """For each index. One before the first bag gets -1, which fails the launch."""
    ones = torch.ones_like(offsets, dtype=torch.int64)
    return ones.new_zeros(count + 1).index_add(0, offsets, ones)[:count].cumsum(0) - 1


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Any:
    is_usual = max_norm is None and not scale_grad_by_freq and not sparse and mode != "max"
    if not (is_usual and is_plain(input) and is_plain(weight) and weight.is_floating_point()):
        return functional.embedding_bag(
            input,
            weight,
            offsets,
            max_norm,
            norm_type,
            scale_grad_by_freq,
            mode,
            sparse,
            per_sample_weights,
            include_last_offset,
            padding_idx,
        )
    wide = torch.promote_types(weight.dtype, torch.float32)
    rows = functional.embedding(input, weight, padding_idx).to(wide)
    counted = torch.ones_like(input, dtype=wide)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.unsqueeze(-1)
    if padding_idx is not None:
        is_counted = input != padding_idx % weight.size(0)
        rows, counted = rows.where(is_counted.unsqueeze(-1), 0), is_counted.to(wide)

    def sum_bags(x: Tensor) -> Tensor:
        if offsets is None:
            return x.sum(1)
        bags = _bag_numbers(offsets, input.size(0))
        sums = x.new_zeros(offsets.size(0), *x.shape[1:]).index_add(0, bags, x)
        return sums[:-1].clone() if include_last_offset else sums

    result = sum_bags(rows)
    if mode == "mean":
        result = result / sum_bags(counted).clamp_min(1).unsqueeze(-1)
    return result.to(weight.dtype)

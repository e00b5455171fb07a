"""Makes a region's results, with the very strides that tracing foretold."""

import functools
import math
from collections.abc import Callable, Sequence

import torch

from opkiln.torch.layout import has_strides_in_order, inverse, is_identity
from opkiln.torch.sizes import Dimensions, product

# It takes the shape with the axes in their order in memory, and can be pickled.
Allocator = Callable[[list[int]], torch.Tensor]


def allocator_for(like: torch.Tensor, order: list[int]) -> Allocator:
    """`order` is that of the dense tensor `like`. No result is a view."""
    dtype, device = like.dtype, like.device
    if is_identity(order) and has_strides_in_order(like, order):
        return functools.partial(torch.empty, dtype=dtype, device=device)
    if all(isinstance(n, int) for n in (*like.shape, *like.stride())):
        return functools.partial(_allocate_fixed, tuple(like.shape), like.stride(), dtype, device)
    rules = _stride_rules(like, order)
    return functools.partial(_allocate_by_rules, inverse(order), rules, dtype, device)


def _allocate_fixed(
    shape: Sequence[int],
    strides: Sequence[int],
    dtype: torch.dtype,
    device: torch.device,
    _stored: list[int],
) -> torch.Tensor:
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)


def _allocate_by_rules(
    places: list[int],
    rules: list[tuple[int, int]],
    dtype: torch.dtype,
    device: torch.device,
    stored: list[int],
) -> torch.Tensor:
    shape = [stored[place] for place in places]
    strides = [factor * math.prod(max(n, 1) for n in stored[first:]) for factor, first in rules]
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)


def _stride_rules(like: torch.Tensor, order: list[int]) -> list[tuple[int, int]]:
    """Each stride as a factor, times the extents from some place in the order on."""
    dimensions = Dimensions()
    stored = [dimensions.extent(like.shape[axis]) for axis in order]
    first_by_stride = {product(stored[first:]): first for first in range(len(order) + 1)}
    rules = []
    for axis, place in enumerate(inverse(order)):
        stride = dimensions.stride(like.stride(axis))
        # Only an axis of one element can have another stride than its place gives it.
        if isinstance(stride, int):
            rules.append((stride, len(order)))
        else:
            rules.append((1, first_by_stride.get(stride, place + 1)))
    return rules

"""PyTorch's dtypes and strides in the text form's terms."""

from collections.abc import Sequence
from typing import Any

import torch

from opkiln.torch.sizes import Dimensions, hint, product
from opkiln.value import Extent

DTYPES = {
    torch.bool: "bool",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
MAX_RANK = 8


def dense_order(tensor: torch.Tensor) -> list[int] | None:
    """The axes from outermost to innermost, if the elements fill their memory without gaps."""
    dimensions = Dimensions()
    strides = [dimensions.stride(stride) for stride in tensor.stride()]
    order = _dense_order(dimensions.extents(tensor.shape), strides)
    if order is not None or not dimensions.names:
        return order
    # A stride may be a product that is spelt in another way. Each launch checks the real strides.
    shape, steps = ([hint(n) for n in sizes] for sizes in (tensor.shape, tensor.stride()))
    known = [n for n in (*shape, *steps) if n is not None]
    if len(known) < 2 * len(shape) or [n == 1 for n in shape] != [
        n == 1 for n in dimensions.extents(tensor.shape)
    ]:
        return None
    return _dense_order(known[: len(shape)], known[len(shape) :])


def _dense_order(shape: Sequence[Extent], strides: Sequence[Extent]) -> list[int] | None:
    if 0 in shape:
        return list(range(len(shape)))
    moving = [axis for axis, extent in enumerate(shape) if extent != 1]
    axis_by_stride = {strides[axis]: axis for axis in moving}
    outward = []
    stride: Extent = 1
    for _ in moving:
        if stride not in axis_by_stride:
            return None
        outward.append(axis_by_stride[stride])
        stride = product([stride, shape[outward[-1]]])
    # An axis of one element can stand anywhere, and so stays in its place.
    return [axis if extent == 1 else outward.pop() for axis, extent in enumerate(shape)]


def has_memory(x: Any) -> bool:
    """Subclasses that wrap other tensors, and sparse ones, have none of their own."""
    return (
        isinstance(x, torch.Tensor)
        and type(x).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and torch._C._has_storage(x)
        and not (x.is_nested or x.is_meta)
    )


def span(tensor: torch.Tensor) -> int:
    """The elements from a real tensor's first to its last, with the gaps."""
    if tensor.numel() == 0:
        return 0
    return 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))


def has_strides_in_order(tensor: torch.Tensor, order: Sequence[int]) -> bool:
    """Exactly, also on axes of one element, from which ATen guesses an image's memory format."""
    dimensions = Dimensions()
    shape = dimensions.extents(tensor.shape)
    return [dimensions.stride(step) for step in tensor.stride()] == strides_in_order(shape, order)


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def is_identity(order: Sequence[int]) -> bool:
    return all(axis == place for place, axis in enumerate(order))


def strides_in_order(shape: Sequence[Extent], order: Sequence[int]) -> list[Extent]:
    return [product(shape[inner] for inner in order[place + 1 :]) for place in inverse(order)]

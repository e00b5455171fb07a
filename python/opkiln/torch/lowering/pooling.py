"""Average and maximum pooling, with fixed or adaptive windows, and their gradients."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from opkiln import ops
from opkiln.torch.layout import DTYPES
from opkiln.torch.lowering.call import Call, Tensor, UnsupportedError, aten, cast, lowers, per_axis
from opkiln.torch.lowering.images import (
    MAX_UNROLLED_TAPS,
    Axis,
    Image,
    Resizing,
    Taps,
    count_to,
    integer_ratio,
    size_as_i32,
)
from opkiln.torch.sizes import product
from opkiln.value import Extent, Value

# A maximum's loop must find the position in a second pass, so unrolling pays for longer.
_MAX_UNROLLED_CANDIDATES = 13


@dataclass(frozen=True)
class _Sliding:
    """Windows of one size along an axis."""

    size: int
    stride: int
    padding: int = 0
    dilation: int = 1
    may_overhang: bool = False  # Whether the last one may reach past the padding.

    @property
    def is_inside(self) -> bool:
        return self.padding == 0 and not self.may_overhang

    def has_all(self, axis: Axis, number: int) -> bool:
        """Whether no window has padding for that element."""
        first = number * self.dilation - self.padding
        if isinstance(axis.old, int) and isinstance(axis.new, int):
            return first >= 0 and first + (axis.new - 1) * self.stride < axis.old
        return (
            not self.may_overhang
            and 0 <= first <= (self.size - 1) * self.dilation - 2 * self.padding
        )

    def tiles(self, axis: Axis) -> bool:
        covers = product([axis.new, self.size]) == axis.old
        return covers and self.size == self.stride and self.padding == 0

    def starts(self, axis: Axis) -> Value:
        return count_to(axis.new, torch.int32) * self.stride - self.padding

    def tap(self, x: Value, axis: Axis, number: int) -> Value:
        """That element of each window, or 0."""
        take = ops.narrow if self.has_all(axis, number) else ops.window
        start = number * self.dilation - self.padding
        return take(x, axis.place, start, length=axis.new, step=self.stride)

    def taps(self, axis: Axis) -> Taps:
        positions = self.starts(axis) + ops.iota([self.size], "i32") * self.dilation
        if self.is_inside:
            return Taps(self.size, positions)
        clipped = ops.clip(positions, 0, size_as_i32(axis.old) - 1)
        return Taps(self.size, clipped, is_used=clipped == positions)

    def sums(self, image: Image, axis: Axis) -> Image:
        if self.size <= MAX_UNROLLED_TAPS:
            first, *rest = (self.tap(image.value, axis, number) for number in range(self.size))
            return image.resized(axis, sum(rest, first))
        take = ops.narrow if self.is_inside else ops.window
        length = f"({axis.new} - 1) * {self.stride} + {self.size}"
        covered = take(image.value, axis.place, -self.padding, length=length)
        windows = ops.unfold(covered, axis.place, length=self.size, step=self.stride)
        return image.resized(axis, ops.reduce_sum(windows, [axis.place + 1]))

    def sums_backward(self, image: Image, axis: Axis) -> Image:
        if self.tiles(axis.reversed()):
            return image.repeated(axis, self.size)
        if self.stride == 1:
            mirrored = replace(self, padding=self.size - 1 - self.padding, may_overhang=True)
            return mirrored.sums(image, axis)
        return image.gathered(axis, self._covering(axis))

    def _covering(self, axis: Axis) -> Taps:
        """The windows that hold each element, along an axis of the backward pass."""
        count, padded = -(-self.size // self.stride), count_to(axis.new, torch.int32) + self.padding
        windows = padded / self.stride - ops.iota([count], "i32")
        clipped = ops.clip(windows, 0, size_as_i32(axis.old) - 1)
        holds = padded - windows * self.stride < self.size
        return Taps(count, clipped, is_used=holds & (clipped == windows))

    def counts(self, axis: Axis, with_padding: bool) -> Value:
        margin = self.padding if with_padding else 0
        starts = self.starts(axis)
        ends = ops.minimum(starts + self.size, size_as_i32(axis.old) + margin)
        return ends - ops.maximum(starts, -margin)


class _Adaptive:
    """As many windows as the result has elements, which together cover an axis."""

    def taps(self, axis: Axis) -> Taps:
        starts, ends = self._bounds(axis)
        count: Extent = f"({axis.old}) // ({axis.new}) + 2"
        if isinstance(axis.old, int) and isinstance(axis.new, int):
            count = (axis.old - math.gcd(axis.old, axis.new) - 1) // axis.new + 2
        positions = starts + ops.iota([count])
        return Taps(
            count, cast(ops.minimum(positions, ends - 1), torch.int32), is_used=positions < ends
        )

    def sums(self, image: Image, axis: Axis) -> Image:
        return image.gathered(axis, self.taps(axis))

    def sums_backward(self, image: Image, axis: Axis) -> Image:
        if isinstance(axis.new, str) or isinstance(axis.old, str):
            return image.scattered(axis, self.taps(axis.reversed()))
        # The windows that hold an element are those that pooling the other way would take.
        return self.sums(image, axis)

    def counts(self, axis: Axis, _with_padding: bool) -> Value:
        starts, ends = self._bounds(axis)
        return ends - starts

    @staticmethod
    def _bounds(axis: Axis) -> tuple[Value, Value]:
        old, new, numbers = ops.size(axis.old), ops.size(axis.new), count_to(axis.new)
        return numbers * old / new, ((numbers + 1) * old + new - 1) / new


_Windows = _Sliding | _Adaptive


def _sliding(
    count: int,
    sizes: Sequence[object],
    strides: Sequence[object],
    padding: Sequence[object],
    dilations: Sequence[object],
    ceil_mode: bool,
) -> list[_Sliding]:
    arguments = sizes, strides or sizes, padding, dilations
    columns = (per_axis(numbers, count, "a window's size") for numbers in arguments)
    return [
        _Sliding(size, stride, margin, dilation, ceil_mode)
        for size, stride, margin, dilation in zip(*columns, strict=True)
    ]


def _adaptive(axis: Axis) -> _Windows:
    ratio = integer_ratio(axis.old, axis.new)
    if isinstance(axis.old, int) and isinstance(axis.new, int) and axis.old % axis.new == 0:
        ratio = axis.old // axis.new
    return _Sliding(ratio, ratio) if ratio else _Adaptive()


def _divisors(
    image: Image,
    axes: Sequence[Axis],
    windows: Sequence[_Windows],
    with_padding: bool,
    override: int | None,
) -> Value:
    if not image.dtype.is_floating_point:
        raise UnsupportedError("it averages integers")
    divisor = ops.fill([], override or 1, DTYPES[image.dtype])
    for axis, window in zip(axes, windows, strict=True) if override is None else ():
        if (
            isinstance(window, _Sliding)
            and not window.may_overhang
            and (with_padding or window.is_inside)
        ):
            divisor = divisor * window.size
        else:
            divisor = divisor * image.along(
                axis, cast(window.counts(axis, with_padding), image.dtype), axis.new
            )
    return divisor


def _average(
    call: Call,
    x: Tensor,
    count: int,
    windows: Sequence[_Windows] | None,
    with_padding: bool = True,
    override: int | None = None,
) -> Value:
    """Without `windows`, they are adaptive."""
    resizing = Resizing(call, x, count)
    chosen = windows or [_adaptive(axis) for axis in resizing.axes]
    sums = resizing.apply(
        resizing.image(x, call.math_dtype),
        lambda image, axis: chosen[axis.number].sums(image, axis),
    )
    return resizing.result(
        sums.value / _divisors(sums, resizing.axes, chosen, with_padding, override)
    )


def _average_backward(
    call: Call,
    grad: Tensor,
    count: int,
    windows: Sequence[_Windows] | None,
    with_padding: bool = True,
    override: int | None = None,
) -> Value:
    resizing = Resizing(call, grad, count)
    forward_axes = [axis.reversed() for axis in resizing.axes]
    chosen = windows or [_adaptive(axis) for axis in forward_axes]
    shares = resizing.image(grad, call.math_dtype)
    shares.value = shares.value / _divisors(shares, forward_axes, chosen, with_padding, override)
    sums = resizing.apply(
        shares, lambda image, axis: chosen[axis.number].sums_backward(image, axis)
    )
    return resizing.result(sums.value)


def _avg_pool(
    count: int,
    call: Call,
    x: Tensor,
    sizes: Sequence[object],
    strides: Sequence[object] = (),
    padding: Sequence[object] = (0,),
    ceil_mode: bool = False,
    with_padding: bool = True,
    override: int | None = None,
) -> Value:
    windows = _sliding(count, sizes, strides, padding, [1], ceil_mode)
    return _average(call, x, count, windows, with_padding, override)


def _avg_pool_backward(
    count: int,
    call: Call,
    grad: Tensor,
    _x: Tensor,
    sizes: Sequence[object],
    strides: Sequence[object],
    padding: Sequence[object],
    ceil_mode: bool,
    with_padding: bool,
    override: int | None,
) -> Value:
    windows = _sliding(count, sizes, strides, padding, [1], ceil_mode)
    return _average_backward(call, grad, count, windows, with_padding, override)


class _Maxima:
    """The largest elements so far, and where they are in the axes that have had their turn.

    As in ATen, the first of equals wins, and the last NaN.
    """

    def __init__(self, image: Image, index_dtype: torch.dtype) -> None:
        self.image = image
        self.indices: Value | None = None
        self._index_dtype = index_dtype
        self._stride = ops.fill([], 1, DTYPES[index_dtype])
        dtype = image.dtype
        self._lowest = -math.inf if dtype.is_floating_point else torch.iinfo(dtype).min

    def take(self, axis: Axis, windows: _Windows) -> None:
        if isinstance(windows, _Sliding) and windows.size <= _MAX_UNROLLED_CANDIDATES:
            values, self.indices = self._unrolled(axis, windows)
        else:
            values, self.indices = self._in_a_loop(axis, windows.taps(axis))
        self.image = self.image.resized(axis, values)
        self._stride = self._stride * cast(ops.size(axis.old), self._index_dtype)

    def _unrolled(self, axis: Axis, windows: _Sliding) -> tuple[Value, Value]:
        """From the last candidate to the first, so that padding needs no index."""
        found = None
        for number in reversed(range(windows.size)):
            value = windows.tap(self.image.value, axis, number)
            position = self.image.along(
                axis, windows.starts(axis) + number * windows.dilation, axis.new
            )
            index = cast(position, self._index_dtype) * self._stride
            if self.indices is not None:
                index = index + windows.tap(self.indices, axis, number)
            is_inside = None
            if not windows.has_all(axis, number):
                is_inside = (position >= 0) & (position < size_as_i32(axis.old))
            if found is None:
                best = value if is_inside is None else ops.select(is_inside, value, self._lowest)
                found = best, ops.broadcast(index, self.image.resized(axis, value).shape)
                continue
            wins = (found[0] == found[0]) & ~(value < found[0])
            wins = wins if is_inside is None else wins & is_inside
            found = ops.select(wins, value, found[0]), ops.select(wins, index, found[1])
        assert found is not None
        return found

    def _in_a_loop(self, axis: Axis, taps: Taps) -> tuple[Value, Value]:
        across = [axis.place + 1]
        values = ops.gather(self.image.value, taps.positions, axis.place)
        positions = self.image.along(axis, taps.positions, axis.new, taps.count)
        indices = cast(positions, self._index_dtype) * self._stride
        if self.indices is not None:
            indices = indices + ops.gather(self.indices, taps.positions, axis.place)
        is_used = ops.fill([], True, "bool")
        if taps.is_used is not None:
            is_used = self.image.along(axis, taps.is_used, axis.new, taps.count)
        best = ops.reduce_max(ops.select(is_used, values, self._lowest), across, True)
        # A NaN's index is negated, so that one minimum finds either.
        keys = ops.select(values == best, indices, torch.iinfo(self._index_dtype).max)
        keys = ops.select(values == values, keys, -indices)
        keys = ops.select(is_used, keys, torch.iinfo(self._index_dtype).max)
        return ops.reduce_max(best, across), abs(ops.reduce_min(keys, across))


def _maximum(
    call: Call, x: Tensor, count: int, windows: Sequence[_Windows] | None
) -> tuple[Value, Value]:
    resizing = Resizing(call, x, count)
    plane = (
        x.traced.shape[-count:].numel()
        if all(isinstance(n, int) for n in x.traced.shape[-count:])
        else None
    )
    index_dtype = torch.int32 if plane is not None and plane < 2**31 else torch.int64
    maxima = _Maxima(resizing.image(x, call.math_dtype), index_dtype)
    # The last axis first, as the order of equals requires.
    for axis in reversed(resizing.axes):
        maxima.take(axis, windows[axis.number] if windows else _adaptive(axis))
    assert maxima.indices is not None
    return resizing.result(maxima.image.value), resizing.result(maxima.indices)


def _max_pool(
    count: int,
    call: Call,
    x: Tensor,
    sizes: Sequence[object],
    strides: Sequence[object] = (),
    padding: Sequence[object] = (0,),
    dilations: Sequence[object] = (1,),
    ceil_mode: bool = False,
) -> tuple[Value, Value]:
    return _maximum(call, x, count, _sliding(count, sizes, strides, padding, dilations, ceil_mode))


def _scatter_to_maxima(count: int, call: Call, grad: Tensor, _x: Tensor, indices: Tensor) -> Value:
    resizing = Resizing(call, grad, count)
    zeros = Image(
        ops.fill(resizing.shape, 0, DTYPES[call.math_dtype]), resizing.shape, call.math_dtype
    )
    images = zeros, resizing.image(indices, indices.dtype), resizing.image(grad, call.math_dtype)
    (base, axis), (positions, _), (updates, _) = map(resizing.flattened, images)
    return resizing.result(
        ops.reshape(ops.scatter_sum(base, positions, updates, axis), resizing.shape)
    )


def _max_pool_backward(
    count: int,
    call: Call,
    grad: Tensor,
    x: Tensor,
    sizes: Sequence[object],
    strides: Sequence[object],
    padding: Sequence[object],
    dilations: Sequence[object],
    ceil_mode: bool,
    indices: Tensor,
) -> Value:
    """Where each element is in one window, it can ask whether it was the maximum."""
    resizing = Resizing(call, grad, count)
    windows = _sliding(count, sizes, strides, padding, dilations, ceil_mode)
    pairs = list(zip(resizing.axes, windows, strict=True))
    if not all(window.dilation == 1 and window.tiles(axis.reversed()) for axis, window in pairs):
        return _scatter_to_maxima(count, call, grad, x, indices)
    shares, maxima = resizing.image(grad, call.math_dtype), resizing.image(indices, indices.dtype)
    for axis, window in pairs:
        shares, maxima = (image.repeated(axis, window.size) for image in (shares, maxima))
    plane = [axis.new for axis in resizing.axes]
    own = maxima.along(resizing.axes[-1], ops.iota(plane), *plane)
    return resizing.result(ops.select(maxima.value == own, shares.value, 0))


_BY_RANK: dict[str, Callable[..., Any]] = {
    "avg_pool{}d": _avg_pool,
    "avg_pool{}d_backward": _avg_pool_backward,
    "_adaptive_avg_pool{}d": lambda count, call, x, _size: _average(call, x, count, None),
    "_adaptive_avg_pool{}d_backward": lambda count, call, grad, _x: _average_backward(
        call, grad, count, None
    ),
    "max_pool{}d_with_indices": _max_pool,
    "max_pool{}d_with_indices_backward": _max_pool_backward,
    "adaptive_max_pool{}d": lambda count, call, x, _size: _maximum(call, x, count, None),
    "adaptive_max_pool{}d_backward": _scatter_to_maxima,
}
for _count in (2, 3):
    for _name, _lowering in _BY_RANK.items():
        lowers(getattr(aten, _name.format(_count)).default)(functools.partial(_lowering, _count))

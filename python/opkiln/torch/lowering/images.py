"""Work on an image one axis at a time, which is how resampling, pooling and padding all go."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from opkiln import ops
from opkiln.torch.layout import DTYPES, dense_order, inverse
from opkiln.torch.lowering.call import Call, Tensor, UnsupportedError, cast, with_axis
from opkiln.torch.lowering.products import require_cpu
from opkiln.torch.sizes import hint, product
from opkiln.value import Extent, Value


@dataclass(frozen=True)
class Axis:
    """One of the axes that an operator changes."""

    number: int  # Among those axes.
    place: int  # In the image.
    old: Extent
    new: Extent

    def reversed(self) -> "Axis":
        """As the forward pass sees it, if this is the backward pass's."""
        return replace(self, old=self.new, new=self.old)


@dataclass(frozen=True)
class Taps:
    """Which elements of a source make up each element of a result, along one axis."""

    count: Extent
    # Each of these has a row for each element of the result, with `count` columns.
    positions: Value
    weights: Value | None = None
    is_used: Value | None = None

    def reversed(self, axis: Axis, count: int) -> "Taps":
        """The taps of the gradient, if at most `count` elements of the result read any one.

        Positions must not fall from one row to the next.
        """
        positions = ops.broadcast(self.positions, [axis.new, self.count])
        readers = ops.broadcast(count_to(axis.new, torch.int32), [axis.new, self.count])
        last = size_as_i32(axis.new) - 1
        first = ops.scatter_min(ops.broadcast(last, [axis.old]), positions, readers, 0)
        candidates = ops.reshape(first, [axis.old, 1]) + ops.iota([count], "i32")
        clipped = ops.minimum(candidates, last)
        reads = ops.gather(positions, clipped, 0) == ops.iota([axis.old, 1, 1], "i32")
        weights = None
        if self.weights is not None:
            weights = ops.reduce_sum(
                ops.select(reads, ops.gather(self.weights, clipped, 0), 0), [2]
            )
        return Taps(count, clipped, weights, ops.reduce_any(reads, [2]) & (candidates == clipped))


class Image:
    """A value with its axes in the result's order in memory, so that what is stored is so too."""

    def __init__(self, value: Value, shape: list[Extent], dtype: torch.dtype) -> None:
        self.value, self.shape, self.dtype = value, shape, dtype

    def resized(self, axis: Axis, value: Value) -> "Image":
        return Image(value, with_axis(self.shape, axis.place, axis.new), self.dtype)

    def along(self, axis: Axis, value: Value, *extents: Extent) -> Value:
        """A tensor of these extents, made to broadcast with the first of them at the axis."""
        return ops.reshape(value, [*extents, *[1] * (len(self.shape) - axis.place - 1)])

    def is_innermost(self, axis: Axis) -> bool:
        return axis.place == len(self.shape) - 1

    def repeated(self, axis: Axis, times: int) -> "Image":
        """Each element, that many times."""
        column = ops.reshape(self.value, with_axis(self.shape, axis.place, axis.old, 1))
        runs = ops.broadcast(column, with_axis(self.shape, axis.place, axis.old, times))
        return self.resized(axis, ops.reshape(runs, with_axis(self.shape, axis.place, axis.new)))

    def gathered(self, axis: Axis, taps: Taps) -> "Image":
        """For each new element, the weighted sum of its taps."""
        if isinstance(taps.count, str) or taps.count > MAX_UNROLLED_TAPS:
            terms = self._terms(axis, taps, ops.gather(self.value, taps.positions, axis.place))
            return self.resized(axis, ops.reduce_sum(terms, [axis.place + 1]))
        terms_by_tap = []
        for tap in range(taps.count):
            one = _column_of(taps, tap, axis.new)
            terms_by_tap.append(
                self._terms(axis, one, ops.gather(self.value, one.positions, axis.place))
            )
        total = sum(terms_by_tap[1:], terms_by_tap[0])
        return self.resized(axis, ops.reshape(total, with_axis(self.shape, axis.place, axis.new)))

    def scattered(self, axis: Axis, taps: Taps) -> "Image":
        """The gradient of `gathered`. The taps have a row for each old element."""
        column = ops.reshape(self.value, with_axis(self.shape, axis.place, axis.old, 1))
        terms = self._terms(axis.reversed(), taps, column)
        updates = ops.broadcast(terms, with_axis(self.shape, axis.place, axis.old, taps.count))
        zeros = ops.fill(with_axis(self.shape, axis.place, axis.new), 0, DTYPES[self.dtype])
        return self.resized(axis, ops.scatter_sum(zeros, taps.positions, updates, axis.place))

    def _terms(self, axis: Axis, taps: Taps, values: Value) -> Value:
        if taps.weights is not None:
            values = values * self.along(axis, taps.weights, axis.new, taps.count)
        if taps.is_used is not None:
            values = ops.select(self.along(axis, taps.is_used, axis.new, taps.count), values, 0)
        return values


# More are summed in a loop.
MAX_UNROLLED_TAPS = 5


def _column_of(taps: Taps, tap: int, rows: Extent) -> Taps:
    """Stored, since each row of an image would compute it again."""

    def column(table: Value) -> Value:
        return ops.barrier(ops.narrow(ops.broadcast(table, [rows, taps.count]), 1, tap, 1))

    weights, is_used = (None if x is None else column(x) for x in (taps.weights, taps.is_used))
    return Taps(1, column(taps.positions), weights, is_used)


class Resizing:
    """An operator that changes the last `count` extents of `x` to those of its result."""

    def __init__(self, call: Call, x: Tensor, count: int) -> None:
        require_cpu(call)
        if 0 in (*x.shape, *call.shape):
            raise UnsupportedError("its image is empty")
        first = x.rank - count
        channels_last = [*range(first - 1), *range(first, x.rank), first - 1]
        is_channels_last = first > 0 and channels_last in map(
            dense_order, (call.traced[0], x.traced)
        )
        self._order = channels_last if is_channels_last else list(range(x.rank))
        self.axes = [
            Axis(axis - first, self._order.index(axis), x.shape[axis], call.shape[axis])
            for axis in range(first, x.rank)
        ]
        self.shape = [call.shape[axis] for axis in self._order]  # Of the last image.
        grows = (hint(call.traced[0].shape[-1]) or 0) > (hint(x.traced.shape[-1]) or 0)
        # The last axis is read lane by lane, so it has its turn while the image is small.
        self._turns = self.axes[::-1] if grows else self.axes

    def image(self, x: Tensor, dtype: torch.dtype) -> Image:
        shape = [x.shape[axis] for axis in self._order]
        return Image(ops.transpose(cast(x, dtype), self._order), shape, dtype)

    def result(self, value: Value) -> Value:
        return ops.transpose(value, inverse(self._order))

    def apply(self, image: Image, change: Callable[[Image, Axis], Image]) -> Image:
        for axis in self._turns:
            image = change(image, axis)
        return image

    def gathered(self, image: Image, axis: Axis, taps: Taps) -> Image:
        """Stores what the last axis reads and gives, or each tap would gather its lanes again."""
        if not image.is_innermost(axis):
            return image.gathered(axis, taps)
        is_first, is_last = axis == self._turns[0], axis == self._turns[-1]
        if not is_first and taps.count != 1:
            image = Image(ops.barrier(image.value), image.shape, image.dtype)
        result = image.gathered(axis, taps)
        return result if is_last else result.resized(axis, ops.barrier(result.value))

    def flattened(self, image: Image) -> tuple[Value, int]:
        """With the changed axes as one, and the place of that."""
        first, end = self.axes[0].place, self.axes[-1].place + 1
        shape = [*image.shape[:first], product(image.shape[first:end]), *image.shape[end:]]
        return ops.reshape(image.value, shape), first


def count_to(extent: Extent, dtype: torch.dtype = torch.int64) -> Value:
    """0, 1, ... as a column."""
    return cast(ops.iota([extent, 1]), dtype)


def size_as_i32(extent: Extent) -> Value:
    return cast(ops.size(extent), torch.int32)


def integer_ratio(large: Extent, small: Extent) -> int | None:
    """If it is small, and holds for any values of the dimensions."""
    return next((k for k in range(1, 9) if product([small, k]) == large), None)

"""`interpolate`, reflected and replicated padding, and their gradients."""

import functools
from collections.abc import Sequence

import torch

from opkiln import ops
from opkiln.torch import resize as operators
from opkiln.torch.layout import DTYPES
from opkiln.torch.lowering.call import Call, Tensor, UnsupportedError, aten, cast, lowers, static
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
from opkiln.torch.lowering.products import require_cpu
from opkiln.value import Extent, Value

_CUBIC_SHARPNESS = -0.75  # The parameter `a` of Keys's kernel, as in ATen.
# On an axis up to this long, rounding moves a position by less than that part of an element.
_MAX_BOUNDED_LENGTH, _MAX_ROUNDING = 1 << 16, 0.05


def _cubic_weights(distance: Value) -> Value:
    a = _CUBIC_SHARPNESS
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return ops.select(distance <= 1, near, far)


class _Interpolation:
    """Finds each position with ATen's own roundings, since they decide which element is nearest."""

    def __init__(
        self, call: Call, mode: str, align_corners: bool, scales: Sequence[float] | None
    ) -> None:
        self._mode, self._aligns, self._scales = mode, align_corners, scales
        self.is_nearest = mode.startswith("nearest")
        self._dtype = torch.float32 if self.is_nearest else call.math_dtype

    def repeats(self, axis: Axis) -> int | None:
        """How often, if each element is just repeated."""
        ratio = integer_ratio(axis.new, axis.old)
        is_exact = self._scales is None or self._scales[axis.number] == ratio
        return ratio if is_exact and (self.is_nearest or ratio == 1) else None

    def taps(self, axis: Axis) -> Taps:
        new, last = count_to(axis.new, self._dtype), size_as_i32(axis.old) - 1
        if self.is_nearest:
            source = (new if self._mode == "nearest" else new + 0.5) * self._step(axis)
            return Taps(1, ops.minimum(cast(source, torch.int32), last))
        source = new * self._step(axis) if self._aligns else (new + 0.5) * self._step(axis) - 0.5
        if self._mode == "linear":
            source = ops.relu(source)
        below = ops.minimum(ops.floor(source), cast(last, self._dtype))
        fraction = ops.clip(source - below, 0, 1)
        count, first = (2, 0) if self._mode == "linear" else (4, -1)
        offsets = ops.iota([count], "i32") + first
        distance = abs(cast(offsets, self._dtype) - fraction)
        weights = 1 - distance if self._mode == "linear" else _cubic_weights(distance)
        return Taps(count, ops.clip(cast(below, torch.int32) + offsets, 0, last), weights)

    def most_readers(self, axis: Axis, taps: Taps) -> int | None:
        """A bound on the new elements that read one old element, if one is known."""
        old, new, count = axis.old, axis.new, taps.count
        if not (isinstance(old, int) and isinstance(new, int) and isinstance(count, int)):
            return None
        if old == 1 or max(old, new) > _MAX_BOUNDED_LENGTH:
            return None
        ratio = (new - self._aligns) / (old - self._aligns)
        if self._scales is not None and not self._aligns:
            ratio = self._scales[axis.number]
        is_exact = ratio in (1, 2, 4)
        return int(count * ratio) if is_exact else int((count + _MAX_ROUNDING) * ratio) + 1

    def _step(self, axis: Axis) -> Value:
        old, new = (cast(ops.size(extent), self._dtype) for extent in (axis.old, axis.new))
        if self._aligns:
            return ops.select(new > 1, (old - 1) / (new - 1), 0)
        if self._scales is None:
            return old / new
        return ops.fill([], 1 / self._scales[axis.number], DTYPES[self._dtype])


@lowers(operators.resize)
def resize(
    call: Call,
    x: Tensor,
    _size: object,
    mode: str,
    align_corners: bool,
    scales: Sequence[float] | None,
) -> Value:
    if operators.is_left_to_aten(x.dtype, mode):
        raise UnsupportedError("it interpolates integers")
    resizing = Resizing(call, x, x.rank - 2)
    interpolation = _Interpolation(call, mode, align_corners, scales)

    def change(image: Image, axis: Axis) -> Image:
        if times := interpolation.repeats(axis):
            return image.repeated(axis, times)
        return resizing.gathered(image, axis, interpolation.taps(axis))

    dtype = x.dtype if interpolation.is_nearest else call.math_dtype
    return resizing.result(resizing.apply(resizing.image(x, dtype), change).value)


@lowers(operators.resize_backward)
def resize_backward(
    call: Call,
    grad: Tensor,
    _size: object,
    mode: str,
    align_corners: bool,
    scales: Sequence[float] | None,
) -> Value:
    resizing = Resizing(call, grad, grad.rank - 2)
    interpolation = _Interpolation(call, mode, align_corners, scales)

    def change(image: Image, axis: Axis) -> Image:
        if times := interpolation.repeats(axis.reversed()):
            first, *rest = (
                ops.narrow(image.value, axis.place, i, axis.new, times) for i in range(times)
            )
            return image.resized(axis, sum(rest, first))
        taps = interpolation.taps(axis.reversed())
        readers = interpolation.most_readers(axis.reversed(), taps)
        if readers is None or readers > MAX_UNROLLED_TAPS:
            return image.scattered(axis, taps)
        return resizing.gathered(image, axis, taps.reversed(axis.reversed(), readers))

    return resizing.result(resizing.apply(resizing.image(grad, call.math_dtype), change).value)


def _margins(padding: Sequence[object], axis: Axis) -> tuple[int, int]:
    """`padding` starts with the last axis."""
    first = len(padding) - 2 - 2 * axis.number
    return static(padding[first], "the padding"), static(padding[first + 1], "the padding")


def _padded_positions(reflects: bool, before: int, axis: Axis) -> Taps:
    source = count_to(axis.new, torch.int32) - before
    last = size_as_i32(axis.old) - 1
    return Taps(1, last - abs(last - abs(source)) if reflects else ops.clip(source, 0, last))


def _pad(reflects: bool, call: Call, x: Tensor, padding: Sequence[object]) -> Value:
    resizing = Resizing(call, x, len(padding) // 2)

    def change(image: Image, axis: Axis) -> Image:
        before, after = _margins(padding, axis)
        taps = _padded_positions(reflects, before, axis)
        if not image.is_innermost(axis) or isinstance(axis.old, str) or min(before, after) < 0:
            return image.gathered(axis, taps)
        # Only the margins are read lane by lane.
        positions = ops.reshape(taps.positions, [axis.new])
        left, right = (
            ops.gather(image.value, ops.narrow(positions, 0, start, length), axis.place)
            for start, length in [(0, before), (before + axis.old, after)]
        )
        return image.resized(axis, ops.concat(left, image.value, right, axis=axis.place))

    return resizing.result(resizing.apply(resizing.image(x, x.dtype), change).value)


def _pad_backward(
    reflects: bool, call: Call, grad: Tensor, _x: Tensor, padding: Sequence[object]
) -> Value:
    resizing = Resizing(call, grad, len(padding) // 2)

    def change(image: Image, axis: Axis) -> Image:
        before, after = _margins(padding, axis)
        if min(before, after) < 0:
            return image.scattered(axis, _padded_positions(reflects, before, axis.reversed()))

        def added(start: Extent, length: int, lands_at: Extent) -> Value:
            margin = ops.narrow(image.value, axis.place, start, length)
            folded = (
                ops.flip(margin, [axis.place])
                if reflects
                else ops.reduce_sum(margin, [axis.place], True)
            )
            return ops.window(ops.barrier(folded), axis.place, f"0 - ({lands_at})", length=axis.new)

        total = ops.narrow(image.value, axis.place, before, axis.new)
        if before:
            total = total + added(0, before, int(reflects))
        if after:
            total = total + added(
                f"{axis.old} - {after}", after, f"{axis.new} - {after + 1 if reflects else 1}"
            )
        return image.resized(axis, total)

    return resizing.result(resizing.apply(resizing.image(grad, call.math_dtype), change).value)


for _kind in ("reflection", "replication"):
    for _name in (f"{_kind}_pad{count}d" for count in (1, 2, 3)):
        for _suffix, _lowering in (("", _pad), ("_backward", _pad_backward)):
            lowers(getattr(aten, _name + _suffix).default)(
                functools.partial(_lowering, _kind == "reflection")
            )


@lowers(aten.unfold_backward.default)
def unfold_backward(
    call: Call, grad: Tensor, _shape: object, dim: int, size: object, step: object
) -> Value:
    require_cpu(call)
    rank = len(call.shape)
    if not rank or 0 in grad.shape:
        raise UnsupportedError("it unfolds a scalar, or into empty windows")
    axis, length = dim % rank, static(size, "a window's length")
    positions = count_to(grad.shape[axis]) * static(step, "a window's step") + ops.iota([length])
    updates = ops.transpose(call.math(grad), [*range(axis + 1), rank, *range(axis + 1, rank)])
    zeros = ops.fill(call.shape, 0, DTYPES[call.math_dtype])
    return ops.scatter_sum(zeros, positions, updates, axis)

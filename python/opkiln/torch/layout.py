"""PyTorch's dtypes, sizes and strides in the text form's terms."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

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


class Dimensions:
    """Names the factors of symbolic sizes in order of appearance, so equal layers read alike.

    An extent is a product of dimensions. A factor such as `s0 - 1` becomes a dimension of its own.
    """

    def __init__(self) -> None:
        self.names: dict[sympy.Expr, str] = {}

    def extent(self, size: Any) -> Extent:
        if isinstance(size, int):
            return size
        return self._spell(size.node.expr)

    def stride(self, size: Any) -> Extent:
        return size if isinstance(size, int) else self._spell(_without_guards(size.node.expr))

    def extents(self, sizes: Iterable[Any]) -> list[Extent]:
        return [self.extent(size) for size in sizes]

    def _spell(self, expression: sympy.Expr) -> Extent:
        coefficient, factors = _factorise(expression)
        names = [self.names.setdefault(factor, f"d{len(self.names)}") for factor in factors]
        return product([coefficient, *names])


def product(extents: Iterable[Extent]) -> Extent:
    """Spelt in one way, so that equal products compare equal."""
    coefficient, names = 1, []
    for extent in extents:
        for factor in [extent] if isinstance(extent, int) else extent.split("*"):
            if isinstance(factor, int) or factor.isdigit():
                coefficient *= int(factor)
            else:
                names.append(factor)
    if not names or coefficient == 0:
        return coefficient
    return "*".join(([] if coefficient == 1 else [str(coefficient)]) + sorted(names))


@functools.lru_cache(maxsize=4096)
def _factorise(expression: sympy.Expr) -> tuple[int, tuple[sympy.Expr, ...]]:
    if expression.is_Integer:
        return int(expression), ()
    coefficient, rest = (
        sympy.factor(expression) if expression.is_Add else expression
    ).as_coeff_Mul()
    if not coefficient.is_Integer or coefficient < 0:
        return 1, (expression,)
    scale, factors = int(coefficient), []
    for factor in sympy.Mul.make_args(rest):
        base, exponent = factor.as_base_exp()
        is_power = exponent.is_Integer and exponent > 0
        factors += [base] * int(exponent) if is_power else [factor]
    return scale, tuple(factors)


@functools.lru_cache(maxsize=4096)
def _without_guards(stride: sympy.Expr) -> sympy.Expr:
    """PyTorch multiplies strides by max(1, n). Those of an empty tensor do not matter here."""
    return stride.replace(
        lambda e: type(e).__name__ == "Max" and len(e.args) == 2 and e.args[0] == 1,
        lambda e: e.args[1],
    )


def dense_order(tensor: torch.Tensor) -> list[int] | None:
    """The axes from outermost to innermost, if the elements fill their memory without gaps."""
    dimensions = Dimensions()
    shape = dimensions.extents(tensor.shape)
    if 0 in shape:
        return list(range(len(shape)))
    strides = [dimensions.stride(stride) for stride in tensor.stride()]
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


def has_hidden_equalities(tensors: Iterable[torch.Tensor]) -> bool:
    """Whether a guard ties a size to a number or to another size, as in `n - n // 2 == 1`.

    PyTorch then lets the two broadcast, but a request would spell them differently.
    """
    sizes: list[int | torch.SymInt] = [n for tensor in tensors for n in tensor.shape]
    symbolic = [n for n in sizes if isinstance(n, torch.SymInt)]
    hinted = {n.node.expr: n for n in symbolic if n.node.hint is not None}
    if any(not e.is_Atom and statically_known_true(n == n.node.hint) for e, n in hinted.items()):
        return True
    pairs = itertools.combinations(hinted.values(), 2)
    return any(
        a.node.hint == b.node.hint and not _is_spelt_alike(a, b) and statically_known_true(a == b)
        for a, b in pairs
    )


def _is_spelt_alike(a: torch.SymInt, b: torch.SymInt) -> bool:
    first, second = Dimensions().extents([a, b])
    return first == second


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

"""The table of lowerings, and what each of them is given."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.fx import Node

from opkiln import ops
from opkiln.torch.layout import DTYPES
from opkiln.torch.sizes import EqualSizes, Size
from opkiln.value import Extent, Value

aten: Any = torch.ops.aten

# It takes a Call and then the operator's arguments, and returns a value for each result. The caller
# casts those to the results' dtypes.
Lowering = Callable[..., Value | Sequence[Value]]
LOWERINGS: dict[object, Lowering] = {}
VIEWS: set[object] = set()

_Function = TypeVar("_Function", bound=Lowering)


class UnsupportedError(Exception):
    """This use of the operator is left to ATen. The message says why."""


class Tensor(Value):
    """A value whose type is known."""

    def __init__(
        self,
        value: Value,
        dtype: torch.dtype,
        shape: list[Extent],
        traced: torch.Tensor | None = None,
    ) -> None:
        super().__init__(value.scope, value.name)
        self.dtype = dtype
        self.shape = shape
        self.rank = len(shape)
        self._traced = traced

    @property
    def traced(self) -> torch.Tensor:
        """Of an operator's argument: what stood for it in tracing, with its sizes and strides."""
        assert self._traced is not None
        return self._traced

    def axis(self, dim: int) -> int:
        return dim % max(self.rank, 1)

    def axes(self, dims: int | Sequence[int] | None) -> list[int]:
        """Of a reduction, for which no dims means all."""
        listed = [dims] if isinstance(dims, int) else dims or range(self.rank)
        return sorted(self.axis(dim) for dim in listed) if self.rank else []


# A node stands for a number that only a run of the graph knows.
Scalar = bool | int | float | Node
Number = Tensor | Scalar


@dataclass(frozen=True)
class Call:
    traced: list[torch.Tensor]  # By result.
    sizes: EqualSizes
    declare_scalar: Callable[[Scalar, torch.dtype], Value]

    @property
    def dtypes(self) -> list[torch.dtype]:
        return [result.dtype for result in self.traced]

    @functools.cached_property
    def shapes(self) -> list[list[Extent]]:
        return [self.sizes.extents(result.shape) for result in self.traced]

    @property
    def dtype(self) -> torch.dtype:
        return self.traced[0].dtype

    @property
    def shape(self) -> list[Extent]:
        return self.shapes[0]

    @property
    def device(self) -> torch.device:
        return self.traced[0].device

    @property
    def math_dtype(self) -> torch.dtype:
        return math_dtype(self.dtype)

    def math(self, x: Number, dtype: torch.dtype | None = None) -> Value:
        """An operand of arithmetic whose result has `dtype`, by default the first result's."""
        dtype = dtype or self.dtype
        if dtype == torch.bool:
            return cast(self.convert(x, dtype), math_dtype(dtype))
        return self.convert(x, math_dtype(dtype))

    def convert(self, x: Number, dtype: torch.dtype) -> Value:
        """Every Python number becomes an argument, so that a new value needs no new kernel."""
        if isinstance(x, Tensor):
            if x.dtype.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16):
                return cast(cast(x, torch.int64), dtype)  # PyTorch wraps where a cast saturates.
            return x if x.dtype == dtype else cast(x, dtype)
        if isinstance(x, complex):
            raise UnsupportedError("it has a complex argument")
        if dtype.is_floating_point:
            passed = math_dtype(dtype)
        elif is_float(x):
            passed = torch.float64
        else:
            passed = torch.uint64 if isinstance(x, int) and x >= 2**63 else torch.int64
        return self.convert(Tensor(self.declare_scalar(x, passed), passed, []), dtype)


def lowers(*overloads: object) -> Callable[[_Function], _Function]:
    def add(function: _Function) -> _Function:
        LOWERINGS.update(dict.fromkeys(overloads, function))
        return function

    return add


def elementwise(*overloads: object) -> Callable[[_Function], _Function]:
    """For a formula whose arguments, but for words and None, are all operands of arithmetic."""

    def add(formula: _Function) -> _Function:
        @lowers(*overloads)
        def lowering(call: Call, *args: Any, **kwargs: Any) -> Value | Sequence[Value]:
            def operand(x: Any) -> Any:
                return x if x is None or isinstance(x, str) else call.math(x)

            return formula(*map(operand, args), **{key: operand(x) for key, x in kwargs.items()})

        return formula

    return add


def math_dtype(dtype: torch.dtype) -> torch.dtype:
    if dtype in (torch.float16, torch.bfloat16):
        return torch.float32
    return torch.int32 if dtype == torch.bool else dtype


def is_float(x: Number) -> bool:
    if isinstance(x, Tensor):
        return x.dtype.is_floating_point
    return isinstance(x.meta["val"] if isinstance(x, Node) else x, float | torch.SymFloat)


def cast(x: Value, dtype: torch.dtype) -> Value:
    return ops.cast(x, DTYPES[dtype])


def static(number: object, what: str) -> int:
    if not isinstance(number, int):
        raise UnsupportedError(f"{what} is dynamic")
    return number


def per_axis(numbers: Sequence[object], count: int, what: str) -> list[int]:
    """One number stands for all `count` axes."""
    listed = [static(number, what) for number in numbers]
    return listed * count if len(listed) == 1 else listed


def size_of(argument: object) -> Size:
    """An integer argument, which may be a node."""
    size = argument.meta["val"] if isinstance(argument, Node) else argument
    assert isinstance(size, int | torch.SymInt)
    return size


def renamed(x: Value, shape: Sequence[Extent], wanted: Sequence[Extent]) -> Value:
    """The same tensor, where each extent is equal to the wanted one but may be spelt otherwise."""
    for axis, (own, other) in enumerate(zip(shape, wanted, strict=True)):
        if own != other:
            x = ops.narrow(x, axis, 0, other)
    return x


def with_axis(shape: Sequence[Extent], axis: int, *extents: Extent) -> list[Extent]:
    """With `extents` in place of one axis."""
    return [*shape[:axis], *extents, *shape[axis + 1 :]]

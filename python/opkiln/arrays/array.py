"""A value with NumPy's attributes, operators and protocols."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opkiln.arrays.functions import FUNCTIONS
from opkiln.arrays.indexing import index
from opkiln.arrays.promotion import as_operand
from opkiln.arrays.types import Formula, TensorType, TypeTable
from opkiln.arrays.ufuncs import apply_ufunc
from opkiln.value import LONG_DTYPE_NAMES, Scope, Value

_METHODS = {
    *("all", "any", "argmax", "argmin", "astype", "clip", "copy", "cumprod", "cumsum", "dot"),
    *("flatten", "max", "mean", "min", "prod", "ravel", "reshape", "round", "squeeze", "std"),
    *("sum", "swapaxes", "take", "transpose", "var"),
}
_IN_PLACE = (
    *("add", "and", "floordiv", "lshift", "matmul", "mod", "mul", "or", "pow", "rshift", "sub"),
    *("truediv", "xor"),
)


class ArrayScope(Scope):
    def __init__(self) -> None:
        super().__init__(is_traced=True)
        self._types = TypeTable(self)

    def new_value(self, name: str) -> Value:
        return Array(self, name)

    def type_of(self, value: Value) -> TensorType:
        return self._types.type_of(value.name)


class Array(NDArrayOperatorsMixin, Value):
    __hash__ = Value.__hash__

    @property
    def _type(self) -> TensorType:
        found = self.scope.type_of(self)
        assert found
        return found

    @property
    def dtype(self) -> Any:
        """NumPy's, or else the string "bfloat16"."""
        name = LONG_DTYPE_NAMES[self._type.dtype]
        return name if name == "bfloat16" else np.dtype(name)

    @property
    def shape(self) -> tuple[int | Formula, ...]:
        return self._type.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        extents: tuple[Any, ...] = self.shape
        return math.prod(extents)

    @property
    def T(self) -> Any:  # noqa: N802
        return FUNCTIONS["transpose"](self)

    @property
    def mT(self) -> Any:  # noqa: N802
        return FUNCTIONS["swapaxes"](self, -1, -2)

    def __len__(self) -> int:
        if not self.shape or not isinstance(self.shape[0], int):
            raise TypeError(f"a value of type {self._type} has no fixed length; use its shape")
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Value:
        return index(self, key)

    def __setitem__(self, _key: Any, _value: Any) -> NoReturn:
        raise TypeError("a value cannot be changed; use np.where, or opkiln.assign for an input")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _METHODS:
            raise AttributeError(f"a value of opkiln.trace has no attribute {name!r}")
        return functools.partial(FUNCTIONS[name], self)

    def __array__(self, *_args: object, **_kwargs: object) -> NoReturn:
        raise TypeError("a value has no contents until the kernel runs")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **settings: Any) -> Value:
        if method != "__call__" or settings:
            what = f"np.{ufunc.__name__}" + (f" with {[*settings]}" if settings else f".{method}")
            raise TypeError(f"opkiln.trace has no {what}")
        return apply_ufunc(ufunc, list(map(as_operand, inputs)))

    def __array_function__(
        self, function: Any, _types: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if function.__module__ != "numpy" or function.__name__ not in FUNCTIONS:
            name = f"{function.__module__}.{function.__name__}"
            raise TypeError(f"opkiln.trace has no {name}; see opkiln.ops for what kernels compute")
        return FUNCTIONS[function.__name__](*args, **kwargs)


# `x += 1` gives the name a new value, and changes no input.
for _name in _IN_PLACE:
    setattr(Array, f"__i{_name}__", getattr(Array, f"__{_name}__"))

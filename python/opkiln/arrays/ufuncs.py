"""NumPy's elementwise functions, and through them Python's operators."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opkiln import ops
from opkiln.arrays.promotion import HALVES, converted, dtype_of, is_float, loop_dtypes, rounded
from opkiln.value import LONG_DTYPE_NAMES, Value


def _power(x: Any, exponent: Any) -> Value:
    dtype = dtype_of(x)
    if dtype is None or is_float(dtype) or not isinstance(exponent, int | np.integer):
        return ops.pow(x, exponent)
    if exponent < 0:
        raise ValueError("integers to negative integer powers are not allowed")
    if exponent < 2:
        return ops.add(ops.mul(x, int(exponent)), 1 - int(exponent))
    square = ops.square(_power(x, exponent // 2))
    return ops.mul(square, x) if exponent % 2 else square


def _is_finite(x: Value) -> Value:
    return ops.logical_not(ops.logical_or(ops.is_nan(x), ops.is_inf(x)))


def _same(x: Value) -> Value:
    return ops.cast(x, str(dtype_of(x)))


_COMPARISONS: dict[str, Callable[..., Value]] = {
    name: getattr(ops, name)
    for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
}
_SAME_NAME = (
    *("add", "ceil", "cos", "exp", "exp2", "expm1", "floor", "log", "log1p", "logical_and"),
    *("logical_not", "logical_or", "maximum", "minimum", "reciprocal", "sign", "signbit"),
    *("sin", "sqrt", "square", "tan", "tanh", "trunc"),
)
_UFUNCS: dict[str, Callable[..., Value]] = {
    **_COMPARISONS,
    **{name: getattr(ops, name) for name in _SAME_NAME},
    "absolute": ops.abs,
    "arccos": ops.acos,
    "bitwise_and": ops.bit_and,
    "bitwise_or": ops.bit_or,
    "bitwise_xor": ops.bit_xor,
    "divide": ops.div,
    "fabs": ops.abs,
    "floor_divide": ops.floor_div,
    "fmod": ops.mod,
    "invert": ops.bit_not,
    "isfinite": _is_finite,
    "isinf": ops.is_inf,
    "isnan": ops.is_nan,
    "left_shift": ops.shift_left,
    "log10": lambda x: ops.log(x) / math.log(10),
    "log2": lambda x: ops.log(x) / math.log(2),
    "logical_xor": lambda a, b: ops.not_equal(ops.cast(a, "bool"), ops.cast(b, "bool")),
    "matmul": lambda a, b: converted(ops.matmul(a, b), str(dtype_of(a))),
    "multiply": ops.mul,
    "negative": ops.neg,
    "positive": _same,
    "power": _power,
    "remainder": ops.floor_mod,
    "right_shift": ops.shift_right,
    "rint": ops.round_even,
    "subtract": ops.sub,
}
_ON_BOOLS: dict[str, Callable[..., Value]] = {
    "absolute": _same,
    "add": ops.logical_or,
    "bitwise_and": ops.logical_and,
    "bitwise_or": ops.logical_or,
    "bitwise_xor": ops.not_equal,
    "invert": ops.logical_not,
    "multiply": ops.logical_and,
}
_ON_INTEGERS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("ceil", "floor", "trunc"), _same),
    **dict.fromkeys(("isinf", "isnan"), lambda x: ops.not_equal(x, x)),
    "isfinite": lambda x: ops.equal(x, x),
}


def apply_ufunc(ufunc: np.ufunc, operands: Sequence[Any]) -> Value:
    name = ufunc.__name__
    if name not in _UFUNCS:
        raise TypeError(f"opkiln.trace has no np.{name}; see opkiln.ops for what kernels compute")
    *dtypes, result = loop_dtypes(ufunc, operands)
    function = _UFUNCS[name]
    if not is_float(dtypes[0]):
        function = _ON_INTEGERS.get(name, function)
    if dtypes[0] == "bool":
        function = _ON_BOOLS.get(name, function)
    if len(set(dtypes)) > 1:
        raise TypeError(f"np.{name} of {' and '.join(dtypes)} needs an explicit astype")
    if name in _COMPARISONS and not all(_fits(x, dtypes[0]) for x in operands):
        dtypes = ["i64", "i64"]
    # Arithmetic on halves runs in f32 anyway, where a literal keeps its value.
    if dtypes[0] in HALVES and any(_loses_value(x, dtypes[0], name) for x in operands):
        wide: Value = converted(function(*(converted(x, "f32") for x in operands)), result)
        return wide
    return function(*map(converted, operands, dtypes))


def _fits(operand: Any, dtype: str) -> bool:
    if not isinstance(operand, int) or is_float(dtype) or dtype == "bool":
        return True
    limits = np.iinfo(LONG_DTYPE_NAMES[dtype])
    return limits.min <= operand <= limits.max or dtype == "u64"


def _loses_value(operand: Any, dtype: str, function: str) -> bool:
    if isinstance(operand, Value | str):
        return dtype_of(operand) is None
    exact, kept = np.asarray(operand, np.float64), rounded(operand, dtype)
    if function in _COMPARISONS:  # As in NumPy, `x == 0.1` holds where x was set to 0.1.
        return bool(np.any((kept != exact) & ((kept == 0) | np.isinf(kept))))
    return not np.array_equal(kept, exact, equal_nan=True)

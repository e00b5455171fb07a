"""NumPy's rules for the dtypes in which a function runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opkiln import ops
from opkiln.value import LONG_DTYPE_NAMES, Scope, Value, dtype_name

_SHORT_NAMES = {long: short for short, long in LONG_DTYPE_NAMES.items()}
HALVES = ("f16", "bf16")


def short_name(dtype: Any) -> str:
    """Of anything that NumPy takes for a dtype, of PyTorch's, or of "bfloat16"."""
    is_bf16 = isinstance(dtype, str) and dtype == "bfloat16"
    name = "bfloat16" if is_bf16 else dtype_name(dtype) or np.dtype(dtype).name
    if name not in _SHORT_NAMES:
        raise TypeError(f"kernels have no dtype {name}")
    return _SHORT_NAMES[name]


def dtype_of(operand: object) -> str | None:
    """None for a literal."""
    found = operand.scope.type_of(operand) if isinstance(operand, Value) else None
    return found.dtype if found else None


def is_float(dtype: str) -> bool:
    return "f" in dtype


def as_operand(given: Any) -> Any:
    """NumPy passes its scalars to a protocol's method as arrays without axes."""
    return given[()] if isinstance(given, np.ndarray) and given.ndim == 0 else given


def converted(operand: Any, dtype: str) -> Any:
    """A literal stays one, and takes its dtype from the tensor beside it."""
    if isinstance(operand, bool | np.bool_):
        return bool(operand) if dtype == "bool" else int(operand)
    return operand if dtype_of(operand) in (None, dtype) else ops.cast(operand, dtype)


def loop_dtypes(ufunc: np.ufunc, operands: Sequence[Any]) -> list[str]:
    """Of each operand, and then of the result."""
    dtypes = list(map(dtype_of, operands))
    has_float = any(dtype and is_float(dtype) for dtype in dtypes)
    follows_torch = Scope.current().follows_torch
    if follows_torch:
        dtypes = _as_torch_promotes(operands, dtypes)
    # bf16 promotes as f16 does, except that the two together give f32.
    stand_in = "float32" if "f16" in dtypes else "float16"
    given = [
        np.dtype(stand_in if dtype == "bf16" else LONG_DTYPE_NAMES[dtype])
        if dtype
        else _literal_type(operand, has_float)
        for operand, dtype in zip(operands, dtypes, strict=True)
    ]
    resolved = map(short_name, ufunc.resolve_dtypes((*given, None)))
    if follows_torch and not has_float:
        return ["f32" if is_float(dtype) else dtype for dtype in resolved]
    return ["bf16" if dtype == "f16" and "bf16" in dtypes else dtype for dtype in resolved]


def _as_torch_promotes(operands: Sequence[Any], dtypes: list[str | None]) -> list[str | None]:
    """An integer does not widen a float, and a tensor without axes widens none of its kind."""
    ranks = [
        (is_float(dtype), dtype != "bool", bool(operand.scope.type_of(operand).shape))
        if dtype
        else None
        for operand, dtype in zip(operands, dtypes, strict=True)
    ]
    highest = max(filter(None, ranks), default=None)
    leading = dtypes[ranks.index(highest)]
    return [
        dtype if rank in (None, highest) else leading
        for rank, dtype in zip(ranks, dtypes, strict=True)
    ]


def common_dtype(operands: Sequence[Any]) -> str:
    typed = [operand for operand in operands if dtype_of(operand)] or [operands[0]]
    widest = typed[0]
    for operand in operands:
        dtype = loop_dtypes(np.maximum, [widest, operand])[-1]
        widest = widest if dtype_of(widest) == dtype else ops.cast(widest, dtype)
    return str(dtype_of(widest))


def _literal_type(literal: Any, is_beside_float: bool) -> Any:
    """As in NumPy 1, `x / np.sqrt(2)` does not make f64 of f32."""
    if isinstance(literal, np.floating) and not is_beside_float:
        return literal.dtype
    if isinstance(literal, str | Value):
        return int
    kind = np.asarray(literal).dtype.kind
    return np.dtype(bool) if kind == "b" else float if kind == "f" else int


def rounded(literal: Any, dtype: str) -> Any:
    """What a half type keeps of a number or a list. For bf16 it is truncated."""
    with np.errstate(over="ignore"):
        if dtype == "f16":
            return np.asarray(literal, np.float64).astype(np.float16).astype(np.float64)
        bits = np.asarray(literal, np.float32).view(np.uint32) & np.uint32(0xFFFF0000)
    return bits.view(np.float32).astype(np.float64)

"""PyTorch's functions and methods, for a traced function. Each name serves as both."""

import difflib
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from opkiln import ops
from opkiln.arrays.array import Array
from opkiln.arrays.functions import FUNCTIONS, listed
from opkiln.arrays.promotion import common_dtype, converted
from opkiln.value import Value

Dims = int | Sequence[int] | None


class _Extreme(NamedTuple):
    values: Value
    indices: Value


def torch_function(name: str, error: type[Exception]) -> Callable[..., Any]:
    if name in TORCH_FUNCTIONS:
        return TORCH_FUNCTIONS[name]
    near = difflib.get_close_matches(name, TORCH_FUNCTIONS, n=1)
    hint = f"did you mean {near[0]}? " if near else ""
    raise error(f"a traced tensor has no {name}; {hint}opkiln.ops has all that kernels compute")


def _all_if_empty(dim: Dims) -> Dims:
    return None if isinstance(dim, Sequence) and not dim else dim


def _reduction(name: str) -> Callable[..., Any]:
    def call(x: Any, dim: Dims = None, keepdim: bool = False, **dtype: Any) -> Any:
        return FUNCTIONS[name](x, _all_if_empty(dim), keepdims=keepdim, **dtype)

    return call


def _spread(name: str) -> Callable[..., Any]:
    def call(
        x: Any,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: Any = None,
    ) -> Any:
        if isinstance(dim, bool):
            return call(x, None, dim)
        ddof = int(unbiased) if correction is None else correction
        return FUNCTIONS[name](x, _all_if_empty(dim), ddof=ddof, keepdims=keepdim)

    return call


def _extreme(name: str, of_two: np.ufunc) -> Callable[..., Any]:
    """Along one axis, the gradient goes to the position that it gives."""

    def call(x: Any, dim: Any = None, keepdim: bool = False) -> Any:
        if dim is None or isinstance(dim, Value):
            return FUNCTIONS[name](x) if dim is None else of_two(x, dim)
        position = FUNCTIONS[f"arg{name}"](x, dim, keepdims=True)
        pair = ops.take_along_axis(x, position, dim), position
        return _Extreme(*(y if keepdim else _squeeze(y, dim) for y in pair))

    return call


def _along_one_axis(function: Callable[..., Value]) -> Callable[..., Any]:
    def call(x: Any, dim: int, dtype: Any = None, _stacklevel: int = 0) -> Value:
        return function(x if dtype is None else x.to(dtype), dim)

    return call


def _activation(function: Callable[..., Value]) -> Callable[..., Any]:
    def call(x: Value, inplace: bool = False) -> Value:
        if inplace:
            raise NotImplementedError("a traced tensor cannot be changed in place")
        return function(x)

    return call


def _clamp(x: Any, min: Any = None, max: Any = None) -> Any:
    dtype = common_dtype([bound for bound in (x, min, max) if bound is not None])
    x, lo, hi = (converted(operand, dtype) for operand in (x, min, max))
    if not isinstance(lo, Value) and not isinstance(hi, Value):
        return ops.clip(x, lo, hi)
    x = x if lo is None else np.maximum(x, lo)
    return x if hi is None else np.minimum(x, hi)


def _squeeze(x: Any, dim: Dims = None) -> Value:
    asked = range(x.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    result: Value = FUNCTIONS["squeeze"](x, [axis for axis in asked if x.shape[axis] == 1])
    return result


def _flatten(x: Any, start_dim: int = 0, end_dim: int = -1) -> Value:
    first, last = start_dim % max(x.ndim, 1), end_dim % max(x.ndim, 1) + 1
    return ops.reshape(x, [*x.shape[:first], math.prod(x.shape[first:last]), *x.shape[last:]])


def _unflatten(x: Any, dim: int, sizes: Sequence[Any]) -> Value:
    return ops.reshape(x, [*x.shape[: dim % x.ndim], *sizes, *x.shape[dim % x.ndim + 1 :]])


def _expand(x: Any, *sizes: Any) -> Value:
    wanted = listed(sizes)
    own = [None] * (len(wanted) - x.ndim) + list(x.shape)
    return ops.broadcast(x, [a if str(b) == "-1" else b for a, b in zip(own, wanted, strict=True)])


def _transpose(x: Any, *dims: Any) -> Any:
    """With any other arguments than two axes, it is NumPy's."""
    return FUNCTIONS["swapaxes" if len(dims) == 2 else "transpose"](x, *dims)


def _split(x: Any, split_size: Any, dim: int = 0) -> tuple[Value, ...]:
    if not isinstance(split_size, tuple | list):
        whole, rest = divmod(x.shape[dim], split_size)
        split_size = [split_size] * whole + [rest] * (rest > 0)
    return ops.split(x, sizes=split_size, axis=dim)


def _chunk(x: Any, chunks: int, dim: int = 0) -> tuple[Value, ...]:
    return _split(x, -(-x.shape[dim] // chunks), dim)


def _gather(x: Any, dim: int, index: Any) -> Value:
    """The indices may cover only the start of the other axes."""
    for axis, length in enumerate(index.shape):
        if axis != dim % x.ndim and length != x.shape[axis]:
            x = ops.narrow(x, axis, 0, length)
    return ops.take_along_axis(x, index, dim)


def _last_axes(normalized_shape: Sequence[Any]) -> list[int]:
    return list(range(-len(normalized_shape), 0))


def _rms_norm(x: Any, normalized_shape: Any, weight: Any = None, eps: float | None = None) -> Value:
    eps = torch.finfo(x.dtype).eps if eps is None else eps
    return ops.rms_norm(x, weight, _last_axes(normalized_shape), eps)


def _layer_norm(
    x: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Value:
    return ops.layer_norm(x, weight, bias, _last_axes(normalized_shape), eps)


def _linear(x: Any, weight: Any, bias: Any = None) -> Any:
    return x @ weight.T if bias is None else x @ weight.T + bias


def _softplus(x: Any, beta: float = 1, threshold: float = 20) -> Any:
    scaled = x * beta
    return np.where(scaled > threshold, x, np.log1p(np.exp(_clamp(scaled, max=threshold))) / beta)


def _as_float(function: Callable[..., Value]) -> Callable[[Any], Value]:
    return lambda x: function(x if x.dtype.is_floating_point else x.float())


_SAME_NAME = (
    *("add", "ceil", "cos", "exp", "exp2", "expm1", "floor", "fmod", "isfinite", "isinf", "isnan"),
    *("log", "log10", "log1p", "log2", "logical_and", "logical_not", "logical_or", "matmul"),
    *("maximum", "minimum", "reciprocal", "remainder", "sign", "sin", "sqrt", "square", "tan"),
    *("tanh", "trunc"),
)
_UFUNCS = {
    **{name: name for name in _SAME_NAME},
    "abs": "absolute",
    "acos": "arccos",
    "div": "divide",
    "mul": "multiply",
    "neg": "negative",
    "pow": "power",
    "sub": "subtract",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "mm": "matmul",
    "bmm": "matmul",
}
_CASTS = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "bfloat16": "bfloat16",
    "int": "int32",
    "long": "int64",
    "bool": "bool",
}

TORCH_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, ufunc) for name, ufunc in _UFUNCS.items()},
    **{name: lambda x, dtype=dtype: x.astype(dtype) for name, dtype in _CASTS.items()},
    **{name: _reduction(name) for name in ("sum", "mean", "prod", "amax", "amin", "all", "any")},
    **{name: _reduction(name) for name in ("argmax", "argmin")},
    **{name: FUNCTIONS[name] for name in ("zeros_like", "ones_like", "full_like", "round")},
    **dict.fromkeys(("clamp", "clip"), _clamp),
    **dict.fromkeys(("view", "reshape"), FUNCTIONS["reshape"]),
    **dict.fromkeys(("contiguous", "clone"), lambda x: x),
    **dict.fromkeys(("cat", "concat"), lambda xs, dim=0: FUNCTIONS["concatenate"](xs, dim)),
    "chunk": _chunk,
    "clamp_max": lambda x, max: _clamp(x, max=max),
    "clamp_min": _clamp,
    "cumprod": lambda x, dim: FUNCTIONS["cumprod"](x, dim),
    "cumsum": lambda x, dim: FUNCTIONS["cumsum"](x, dim),
    "detach": ops.stop_gradient,
    "dim": lambda x: x.ndim,
    "erf": _as_float(ops.erf),
    "expand": _expand,
    "expand_as": lambda x, other: _expand(x, other.shape),
    "flatten": _flatten,
    "flip": lambda x, *dims: FUNCTIONS["flip"](x, listed(dims)),
    "gather": _gather,
    "gelu": lambda x, approximate="none": ops.gelu(x, approximate),
    "index_select": lambda x, dim, index: ops.gather(x, index, dim),
    "layer_norm": _layer_norm,
    "leaky_relu": lambda x, negative_slope=0.01, inplace=False: _activation(
        lambda x: np.where(x > 0, x, x * negative_slope)
    )(x, inplace),
    "linear": _linear,
    "log_softmax": _along_one_axis(ops.log_softmax),
    "logsumexp": lambda x, dim, keepdim=False: ops.logsumexp(x, dim, keepdim),
    "masked_fill": lambda x, mask, value: FUNCTIONS["where"](mask, value, x).to(x.dtype),
    "max": _extreme("max", np.maximum),
    "min": _extreme("min", np.minimum),
    "narrow": lambda x, dim, start, length: ops.narrow(x, dim, start, length),
    "numel": lambda x: math.prod(x.shape),
    "permute": FUNCTIONS["transpose"],
    "relu": _activation(ops.relu),
    "rms_norm": _rms_norm,
    "rsqrt": _as_float(ops.rsqrt),
    "sigmoid": _as_float(ops.sigmoid),
    "silu": _activation(ops.silu),
    "softmax": _along_one_axis(ops.softmax),
    "softplus": _softplus,
    "split": _split,
    "squeeze": _squeeze,
    "stack": lambda xs, dim=0: FUNCTIONS["stack"](xs, dim),
    "std": _spread("std"),
    "t": lambda x: x.T,
    "to": lambda x, dtype: x.astype(dtype.dtype if isinstance(dtype, Array) else dtype),
    "transpose": _transpose,
    "tril": lambda x, diagonal=0: ops.tril(x, diagonal),
    "triu": lambda x, diagonal=0: ops.triu(x, diagonal),
    "type_as": lambda x, other: x.astype(other.dtype),
    "unbind": lambda x, dim=0: tuple(_squeeze(part, dim) for part in _split(x, 1, dim)),
    "unflatten": _unflatten,
    "unsqueeze": lambda x, dim: FUNCTIONS["expand_dims"](x, dim),
    "var": _spread("var"),
    "where": FUNCTIONS["where"],
}

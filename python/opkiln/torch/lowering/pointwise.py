"""Arithmetic, comparisons and choices."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import inductor_prims
from torch.fx import Node

from opkiln import ops
from opkiln.torch.lowering.call import (
    Call,
    Number,
    Tensor,
    UnsupportedError,
    aten,
    cast,
    elementwise,
    lowers,
)
from opkiln.value import Value

# Exponents that change the formula. Any other is an argument of the kernel.
_WHOLE_EXPONENTS = (-2, -1, 0, 1, 2, 3, 4)
_MAX_INTEGER_EXPONENT = 64

_SAME_FORMULA: dict[Callable[..., Value], list[object]] = {
    ops.abs: [aten.abs.default],
    ops.acos: [aten.acos.default],
    ops.bit_and: [aten.bitwise_and.Tensor, aten.bitwise_and.Scalar],
    ops.bit_or: [aten.bitwise_or.Tensor, aten.bitwise_or.Scalar],
    ops.bit_xor: [aten.bitwise_xor.Tensor, aten.bitwise_xor.Scalar],
    ops.cos: [aten.cos.default],
    ops.div: [aten.div.Tensor, aten.div.Scalar],
    ops.erf: [aten.erf.default],
    ops.exp: [aten.exp.default],
    ops.exp2: [aten.exp2.default],
    ops.expm1: [aten.expm1.default],
    ops.floor_div: [aten.floor_divide.default],
    ops.floor_mod: [aten.remainder.Tensor, aten.remainder.Scalar, aten.remainder.Scalar_Tensor],
    ops.log: [aten.log.default],
    ops.log1p: [aten.log1p.default],
    ops.maximum: [aten.maximum.default, aten.clamp_min.default, aten.clamp_min.Tensor],
    ops.minimum: [aten.minimum.default, aten.clamp_max.default, aten.clamp_max.Tensor],
    ops.mod: [aten.fmod.Tensor, aten.fmod.Scalar],
    ops.mul: [aten.mul.Tensor, aten.mul.Scalar],
    ops.neg: [aten.neg.default],
    ops.reciprocal: [aten.reciprocal.default],
    ops.rsqrt: [aten.rsqrt.default],
    ops.shift_left: [aten.bitwise_left_shift.Tensor, aten.__lshift__.Scalar],
    ops.shift_right: [aten.bitwise_right_shift.Tensor, aten.__rshift__.Scalar],
    ops.sin: [aten.sin.default],
    ops.sqrt: [aten.sqrt.default],
    ops.tan: [aten.tan.default],
    ops.tanh: [aten.tanh.default],
}
for _formula, _overloads in _SAME_FORMULA.items():
    elementwise(*_overloads)(_formula)

elementwise(aten.log2.default)(functools.partial(ops.log, base=2))
elementwise(aten.log10.default)(functools.partial(ops.log, base=10))


def _scaled(x: Value, factor: Value | None) -> Value:
    return x if factor is None else x * factor


@elementwise(aten.add.Tensor, aten.add.Scalar)
def add(a: Value, b: Value, alpha: Value | None = None) -> Value:
    return a + _scaled(b, alpha)


@elementwise(aten.sub.Tensor, aten.sub.Scalar)
def sub(a: Value, b: Value, alpha: Value | None = None) -> Value:
    return a - _scaled(b, alpha)


@elementwise(aten.rsub.Tensor, aten.rsub.Scalar)
def rsub(a: Value, b: Value, alpha: Value | None = None) -> Value:
    return b - _scaled(a, alpha)


@elementwise(aten.addcmul.default)
def addcmul(x: Value, a: Value, b: Value, value: Value | None = None) -> Value:
    return x + _scaled(a, value) * b


@elementwise(inductor_prims.fma)
def fma(a: Value, b: Value, c: Value) -> Value:
    """Dynamo writes this for `add_` and `addcmul_` with a factor."""
    return a * b + c


@elementwise(aten.addcdiv.default)
def addcdiv(x: Value, a: Value, b: Value, value: Value | None = None) -> Value:
    return x + _scaled(a, value) / b


@elementwise(aten.lerp.Scalar, aten.lerp.Tensor)
def lerp(start: Value, end: Value, weight: Value) -> Value:
    """From the nearer end, so that weights of 0 and 1 are exact."""
    is_near_start = abs(weight) < 0.5
    step = ops.select(is_near_start, weight, weight - 1) * (end - start)
    return ops.select(is_near_start, start, end) + step


@elementwise(aten.clamp.default, aten.clamp.Tensor)
def clamp(x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    x = x if low is None else ops.maximum(x, low)
    return x if high is None else ops.minimum(x, high)


@elementwise(aten.frac.default)
def frac(x: Value) -> Value:
    return x - ops.trunc(x)


@lowers(aten.div.Tensor_mode, aten.div.Scalar_mode)
def div(call: Call, a: Number, b: Number, rounding_mode: str | None) -> Value:
    if rounding_mode == "floor":
        return call.math(a) // call.math(b)
    quotient = call.math(a) / call.math(b)
    truncates = rounding_mode and call.dtype.is_floating_point
    return ops.trunc(cast(quotient, call.dtype)) if truncates else quotient


@lowers(aten.pow.Tensor_Scalar, aten.pow.Tensor_Tensor, aten.pow.Scalar)
def power(call: Call, base: Number, exponent: Number) -> Value:
    x = call.math(base)
    constant = exponent if isinstance(exponent, int | float) else math.nan
    if not call.dtype.is_floating_point:
        if not 0 <= constant <= _MAX_INTEGER_EXPONENT:
            raise UnsupportedError("an integer power needs a small constant exponent")
        return functools.reduce(ops.mul, [x] * int(constant), x * 0 + 1)
    if abs(constant) == 0.5:
        return ops.sqrt(x) if constant > 0 else ops.rsqrt(x)
    return x ** (int(constant) if constant in _WHOLE_EXPONENTS else call.math(exponent))


@lowers(aten.sign.default, aten.sgn.default)
def sign(call: Call, x: Tensor) -> Value:
    """Of a NaN it is 0."""
    value = call.math(x)
    return cast(value > 0, call.math_dtype) - cast(value < 0, call.math_dtype)


@lowers(aten.bitwise_not.default)
def bitwise_not(_call: Call, x: Tensor) -> Value:
    return ~x if x.dtype == torch.bool else ops.bit_not(x)


def _round(formula: Callable[[Value], Value], _call: Call, x: Tensor) -> Value:
    return formula(x) if x.dtype.is_floating_point else x


def _classify(test: Callable[[Value], Value], call: Call, x: Tensor) -> Value:
    return test(x if x.dtype.is_floating_point else call.convert(x, torch.float32))


def _logical(formula: Callable[..., Value], call: Call, *operands: Tensor) -> Value:
    return formula(*(call.convert(x, torch.bool) for x in operands))


def _compare(test: Callable[[Value, Value], Value], call: Call, a: Tensor, b: Number) -> Value:
    common = torch.result_type(_stand_in(a), _stand_in(b))
    common = torch.uint8 if common == torch.bool else common
    return test(call.convert(a, common), call.convert(b, common))


def _stand_in(x: Number) -> Any:
    """Something that promotes as x does."""
    if isinstance(x, Tensor):
        return torch.empty([0] * min(x.rank, 1), dtype=x.dtype, device="meta")
    if isinstance(x, Node):
        return {torch.SymFloat: 0.0, torch.SymInt: 0, torch.SymBool: False}.get(
            type(x.meta["val"]), x.meta["val"]
        )
    return x


_FAMILIES: dict[Callable[..., Value], dict[Callable[..., Value], list[object]]] = {
    _round: {
        ops.ceil: [aten.ceil.default],
        ops.floor: [aten.floor.default],
        ops.round_even: [aten.round.default],
        ops.trunc: [aten.trunc.default],
    },
    _classify: {ops.is_inf: [aten.isinf.default], ops.is_nan: [aten.isnan.default]},
    _logical: {
        ops.logical_and: [aten.logical_and.default],
        ops.logical_not: [aten.logical_not.default],
        ops.logical_or: [aten.logical_or.default],
        ops.not_equal: [aten.logical_xor.default],
    },
    _compare: {
        ops.equal: [aten.eq.Tensor, aten.eq.Scalar],
        ops.greater: [aten.gt.Tensor, aten.gt.Scalar],
        ops.greater_equal: [aten.ge.Tensor, aten.ge.Scalar],
        ops.less: [aten.lt.Tensor, aten.lt.Scalar],
        ops.less_equal: [aten.le.Tensor, aten.le.Scalar],
        ops.not_equal: [aten.ne.Tensor, aten.ne.Scalar],
    },
}
for _family, _members in _FAMILIES.items():
    for _formula, _overloads in _members.items():
        lowers(*_overloads)(functools.partial(_family, _formula))


@lowers(aten.where.self)
def where(call: Call, condition: Tensor, a: Number, b: Number) -> Value:
    chosen = (call.convert(x, call.dtype) for x in (a, b))
    return ops.select(call.convert(condition, torch.bool), *chosen)


@lowers(aten.masked_fill.Scalar, aten.masked_fill.Tensor)
def masked_fill(call: Call, x: Tensor, mask: Tensor, value: Number) -> Value:
    return where(call, mask, value, x)

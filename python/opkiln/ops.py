"""The operators of docs/operators.md, for functions that opkiln.trace calls."""

# Written by tools/write_python_ops.py.

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import NoReturn

from opkiln import relay
from opkiln.errors import GraphError
from opkiln.value import Extent, Operand, Value, apply, apply_many

# In a custom operator's body, an attribute may be one of the operator's own: a Value.
Bool = builtins.bool | Value
Int = int | Value
Float = float | Value
Word = str | int | Value
DType = object  # A name, or a dtype of PyTorch's or NumPy's.
Ints = Int | Sequence[Int]
Floats = Float | Sequence[Float]
Length = Extent | Value
Shape = Sequence[Length] | Value


def neg(x: Operand) -> Value:
    """`-x`.

    neg(x)
    """
    return apply("neg", x=x)


def abs(x: Operand) -> Value:
    """The magnitude. The lowest signed integer stays as it is.

    abs(x)
    """
    return apply("abs", x=x)


def exp(x: Operand) -> Value:
    """`e^x`.

    exp(x)
    """
    return apply("exp", x=x)


def log(x: Operand, base: Word | None = None, precision: Word | None = None) -> Value:
    """`ln x / ln base`. Both precisions give the accurate result.

    log(x, base: word in [e, 2, 10] = e, precision: word in [high, intrinsic] = high)
    """
    return apply("log", x=x, base=base, precision=precision)


def tanh(x: Operand) -> Value:
    """The hyperbolic tangent.

    tanh(x)
    """
    return apply("tanh", x=x)


def acos(x: Operand) -> Value:
    """The arc cosine.

    acos(x)
    """
    return apply("acos", x=x)


def sin(x: Operand) -> Value:
    """The sine.

    sin(x)
    """
    return apply("sin", x=x)


def cos(x: Operand) -> Value:
    """The cosine.

    cos(x)
    """
    return apply("cos", x=x)


def tan(x: Operand) -> Value:
    """The tangent.

    tan(x)
    """
    return apply("tan", x=x)


def erf(x: Operand) -> Value:
    """The error function.

    erf(x)
    """
    return apply("erf", x=x)


def exp2(x: Operand) -> Value:
    """`2^x`. Integers give f32.

    exp2(x)
    """
    return apply("exp2", x=x)


def expm1(x: Operand) -> Value:
    """`e^x - 1`, accurate near zero. Integers give f32.

    expm1(x)
    """
    return apply("expm1", x=x)


def log1p(x: Operand) -> Value:
    """`ln(1 + x)`, accurate near zero.

    log1p(x)
    """
    return apply("log1p", x=x)


def sqrt(x: Operand) -> Value:
    """The square root. NaN below zero.

    sqrt(x)
    """
    return apply("sqrt", x=x)


def floor(x: Operand) -> Value:
    """Rounds down.

    floor(x)
    """
    return apply("floor", x=x)


def ceil(x: Operand) -> Value:
    """Rounds up.

    ceil(x)
    """
    return apply("ceil", x=x)


def trunc(x: Operand) -> Value:
    """Rounds toward zero.

    trunc(x)
    """
    return apply("trunc", x=x)


def round_even(x: Operand) -> Value:
    """Rounds to the nearest whole number, and halves to even.

    round_even(x)
    """
    return apply("round_even", x=x)


def signbit(x: Operand) -> Value:
    """bool: whether x is negative or -0. Either answer for a NaN.

    signbit(x)
    """
    return apply("signbit", x=x)


def is_nan(x: Operand) -> Value:
    """bool: whether x is NaN.

    is_nan(x)
    """
    return apply("is_nan", x=x)


def is_inf(x: Operand) -> Value:
    """bool: whether x is infinite.

    is_inf(x)
    """
    return apply("is_inf", x=x)


def logical_not(x: Operand) -> Value:
    """bool: `x == 0`.

    logical_not(x)
    """
    return apply("logical_not", x=x)


def cast(x: Operand, dtype: DType) -> Value:
    """Converts, as the [numerics](text-form.md#numerics) say. `f16(x)` is short for it.

    cast(x, dtype: dtype)
    """
    return apply("cast", x=x, dtype=dtype)


def add(a: Operand, b: Operand) -> Value:
    """`a + b`.

    add(a, b)
    """
    return apply("add", a=a, b=b)


def sub(a: Operand, b: Operand) -> Value:
    """`a - b`.

    sub(a, b)
    """
    return apply("sub", a=a, b=b)


def mul(a: Operand, b: Operand) -> Value:
    """`a * b`.

    mul(a, b)
    """
    return apply("mul", a=a, b=b)


def div(a: Operand, b: Operand) -> Value:
    """`a / b`. Integers truncate, and a zero divisor fails the launch.

    div(a, b)
    """
    return apply("div", a=a, b=b)


def rem(a: Operand, b: Operand) -> Value:
    """The remainder of `div`, with the sign of a.

    rem(a, b)
    """
    return apply("rem", a=a, b=b)


def bit_and(a: Operand, b: Operand) -> Value:
    """The bits that both have.

    bit_and(a, b)
    """
    return apply("bit_and", a=a, b=b)


def bit_or(a: Operand, b: Operand) -> Value:
    """The bits that either has.

    bit_or(a, b)
    """
    return apply("bit_or", a=a, b=b)


def bit_xor(a: Operand, b: Operand) -> Value:
    """The bits that just one has.

    bit_xor(a, b)
    """
    return apply("bit_xor", a=a, b=b)


def shift_left(a: Operand, b: Operand) -> Value:
    """`a << b`. An amount that is negative or at least the width gives 0.

    shift_left(a, b)
    """
    return apply("shift_left", a=a, b=b)


def shift_right(a: Operand, b: Operand) -> Value:
    """`a >> b`, keeping the sign. Such an amount shifts every bit out.

    shift_right(a, b)
    """
    return apply("shift_right", a=a, b=b)


def pow(x: Operand, exponent: Operand | None = None, p: Float | None = None) -> Value:
    """With an exponent, C's `pow` of floats. With `p`, or of integers with a literal exponent,
    PyPTO's: ones at 0, a square root at 1/2, and NaN for a negative x unless p is whole (all
    within 1e-9). Integers give f32 unless p is an i32, and a negative i32 is refused.

    pow(x, exponent?: tensor, p?: float)
    """
    return apply("pow", x=x, exponent=exponent, p=p)


def maximum(a: Operand, b: Operand) -> Value:
    """The larger. NaN if either is; a tie, as of -0 and +0, gives b.

    maximum(a, b)
    """
    return apply("maximum", a=a, b=b)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller, likewise.

    minimum(a, b)
    """
    return apply("minimum", a=a, b=b)


def equal(a: Operand, b: Operand) -> Value:
    """bool: `a == b`.

    equal(a, b)
    """
    return apply("equal", a=a, b=b)


def not_equal(a: Operand, b: Operand) -> Value:
    """bool: `a != b`.

    not_equal(a, b)
    """
    return apply("not_equal", a=a, b=b)


def less(a: Operand, b: Operand) -> Value:
    """bool: `a < b`.

    less(a, b)
    """
    return apply("less", a=a, b=b)


def less_equal(a: Operand, b: Operand) -> Value:
    """bool: `a <= b`.

    less_equal(a, b)
    """
    return apply("less_equal", a=a, b=b)


def greater(a: Operand, b: Operand) -> Value:
    """bool: `a > b`.

    greater(a, b)
    """
    return apply("greater", a=a, b=b)


def greater_equal(a: Operand, b: Operand) -> Value:
    """bool: `a >= b`.

    greater_equal(a, b)
    """
    return apply("greater_equal", a=a, b=b)


def logical_and(a: Operand, b: Operand) -> Value:
    """bool: whether both are non-zero.

    logical_and(a: tensor, b: tensor)
    """
    return apply("logical_and", a=a, b=b)


def logical_or(a: Operand, b: Operand) -> Value:
    """bool: whether either is non-zero.

    logical_or(a: tensor, b: tensor)
    """
    return apply("logical_or", a=a, b=b)


def select(condition: Operand, a: Operand, b: Operand) -> Value:
    """a where the condition holds, else b.

    select(condition: condition, a, b)
    """
    return apply("select", condition=condition, a=a, b=b)


def subtract(a: Operand, b: Operand) -> Value:
    """The same as `sub`.

    subtract(a, b)
    """
    return apply("subtract", a=a, b=b)


def square(x: Operand) -> Value:
    """`x * x`.

    square(x)
    """
    return apply("square", x=x)


def reciprocal(x: Operand) -> Value:
    """`1 / x`.

    reciprocal(x)
    """
    return apply("reciprocal", x=x)


def rsqrt(x: Operand) -> Value:
    """`1 / sqrt(x)`.

    rsqrt(x)
    """
    return apply("rsqrt", x=x)


def sign(x: Operand) -> Value:
    """-1, 0 or 1. A zero or a NaN stays as it is.

    sign(x)
    """
    return apply("sign", x=x)


def round(x: Operand, decimals: Int | None = None) -> Value:
    """Rounds halves to even, at a decimal place. x stays as it is where `x * 10^decimals`
    overflows.

    round(x, decimals: int = 0)
    """
    return apply("round", x=x, decimals=decimals)


def clip(x: Operand, lo: Operand | None = None, hi: Operand | None = None) -> Value:
    """`min(max(x, lo), hi)`. A bound is a scalar, or stretches to x along at most one axis.

    clip(x, lo?, hi?)
    """
    return apply("clip", x=x, lo=lo, hi=hi)


def where(condition: Operand, a: Operand, b: Operand) -> Value:
    """The same as `select`.

    where(condition: condition, a, b)
    """
    return apply("where", condition=condition, a=a, b=b)


def addcdiv(x1: Operand, x2: Operand, x3: Operand, alpha: Float | None = None) -> Value:
    """`x1 + x2 / x3 * alpha`, with alpha rounded to their dtype.

    addcdiv(x1, x2, x3, alpha: float = 1)
    """
    return apply("addcdiv", x1=x1, x2=x2, x3=x3, alpha=alpha)


def floor_div(a: Operand, b: Operand) -> Value:
    """The quotient, rounded down: Python's `//`.

    floor_div(a, b)
    """
    return apply("floor_div", a=a, b=b)


def floor_mod(a: Operand, b: Operand) -> Value:
    """The remainder with the sign of b: Python's `%`.

    floor_mod(a, b)
    """
    return apply("floor_mod", a=a, b=b)


def mod(a: Operand, b: Operand) -> Value:
    """The remainder with the sign of a: C's `fmod`. Exact, except that in f64 this and the two
    above may err by a rounding of a.

    mod(a, b)
    """
    return apply("mod", a=a, b=b)


def bit_not(x: Operand) -> Value:
    """Flips every bit.

    bit_not(x)
    """
    return apply("bit_not", x=x)


def reduce_sum(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """The sum. 0 over no elements.

    reduce_sum(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("reduce_sum", x=x, axes=axes, keep_dims=keep_dims)


def reduce_prod(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """The product. 1 over no elements.

    reduce_prod(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("reduce_prod", x=x, axes=axes, keep_dims=keep_dims)


def reduce_max(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """The largest, or NaN if any is. The dtype's lowest value over no elements.

    reduce_max(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("reduce_max", x=x, axes=axes, keep_dims=keep_dims)


def reduce_min(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """The smallest, or NaN if any is. The highest value over no elements.

    reduce_min(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("reduce_min", x=x, axes=axes, keep_dims=keep_dims)


def running_sum(x: Operand, axis: Int | None = None) -> Value:
    """The inclusive running sum, in x's own dtype.

    running_sum(x, axis: int = 0)
    """
    return apply("running_sum", x=x, axis=axis)


def running_prod(x: Operand, axis: Int | None = None) -> Value:
    """The inclusive running product, in x's own dtype.

    running_prod(x, axis: int = 0)
    """
    return apply("running_prod", x=x, axis=axis)


def reduce_mean(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """The mean. NaN over no elements.

    reduce_mean(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("reduce_mean", x=x, axes=axes, keep_dims=keep_dims)


def reduce_all(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """bool: whether no element is zero.

    reduce_all(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("reduce_all", x=x, axes=axes, keep_dims=keep_dims)


def reduce_any(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """bool: whether some element is not zero.

    reduce_any(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("reduce_any", x=x, axes=axes, keep_dims=keep_dims)


def all(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """The same as `reduce_all`.

    all(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("all", x=x, axes=axes, keep_dims=keep_dims)


def any(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """The same as `reduce_any`.

    any(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("any", x=x, axes=axes, keep_dims=keep_dims)


def prod(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """The same as `reduce_prod`.

    prod(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("prod", x=x, axes=axes, keep_dims=keep_dims)


def argmax(
    x: Operand, axis: Int | None = None, keep_dims: Bool | None = None, dtype: DType | None = None
) -> Value:
    """The position of the first NaN, or else of the first largest element. Without an axis, the
    row-major position.

    argmax(x, axis?: int, keep_dims: bool = false, dtype: dtype in [i32, i64] = i64)
    """
    return apply("argmax", x=x, axis=axis, keep_dims=keep_dims, dtype=dtype)


def argmin(
    x: Operand, axis: Int | None = None, keep_dims: Bool | None = None, dtype: DType | None = None
) -> Value:
    """The same for the smallest.

    argmin(x, axis?: int, keep_dims: bool = false, dtype: dtype in [i32, i64] = i64)
    """
    return apply("argmin", x=x, axis=axis, keep_dims=keep_dims, dtype=dtype)


def var(
    x: Operand,
    dims: Ints | None = None,
    correction: Float | None = None,
    keepdim: Bool | None = None,
) -> Value:
    """`sum((x - mean)^2) / max(0, n - correction)`. No dims, or `[]`, means all.

    var(x, dims?: ints, correction: float = 1, keepdim: bool = false)
    """
    return apply("var", x=x, dims=dims, correction=correction, keepdim=keepdim)


def logsumexp(x: Operand, axes: Ints | None = None, keep_dims: Bool | None = None) -> Value:
    """`ln(sum(exp(x)))`, without overflow. -inf over no elements.

    logsumexp(x, axes?: ints, keep_dims: bool = false)
    """
    return apply("logsumexp", x=x, axes=axes, keep_dims=keep_dims)


def l2_loss(x: Operand) -> Value:
    """`sum(x^2) / 2`, of shape `[1]`.

    l2_loss(x)
    """
    return apply("l2_loss", x=x)


def cumsum(x: Operand, axis: Int) -> Value:
    """The inclusive running sum. Bools and integers give i64, but u64 stays.

    cumsum(x, axis: int)
    """
    return apply("cumsum", x=x, axis=axis)


def cumprod(x: Operand, axis: Int) -> Value:
    """The inclusive running product, likewise.

    cumprod(x, axis: int)
    """
    return apply("cumprod", x=x, axis=axis)


def contract(a: Operand, b: Operand, dtype: DType) -> Value:
    """`[batch..., M, K]` times `[batch..., K, N]`, accumulated in `dtype`, which the result has
    too.

    contract(a: tensor, b: tensor, dtype: dtype)
    """
    return apply("contract", a=a, b=b, dtype=dtype)


def matmul(
    a: Operand,
    b: Operand,
    transpose_a: Bool | None = None,
    transpose_b: Bool | None = None,
    dtype: DType | None = None,
) -> Value:
    """NumPy's product, after swapping the last two axes where asked. Half types accumulate in
    f32, and narrow integers in i32. The result is by default the operands' float type, or
    that integer.

    matmul(a: tensor, b: tensor, transpose_a: bool = false, transpose_b: bool = false, dtype?:
    dtype)
    """
    return apply("matmul", a=a, b=b, transpose_a=transpose_a, transpose_b=transpose_b, dtype=dtype)


def conv(
    x: Operand,
    w: Operand,
    strides: Ints | None = None,
    padding: Ints | None = None,
    dilations: Ints | None = None,
    groups: Int | None = None,
    padding_after: Ints | None = None,
    channels_last: Bool | None = None,
    dtype: DType | None = None,
) -> Value:
    """The [convolution](convolutions.md) of `[batch, channels, positions...]` with `[outputs,
    channels / groups, taps...]`, over one to three axes. With `channels_last`, the second
    axis of every tensor comes last.

    conv(x, w, strides: ints = 1, padding: ints = 0, dilations: ints = 1, groups: int = 1,
    padding_after?: ints, channels_last: bool = false, dtype?: dtype)
    """
    return apply(
        "conv",
        x=x,
        w=w,
        strides=strides,
        padding=padding,
        dilations=dilations,
        groups=groups,
        padding_after=padding_after,
        channels_last=channels_last,
        dtype=dtype,
    )


def conv_transpose(
    x: Operand,
    w: Operand,
    strides: Ints | None = None,
    padding: Ints | None = None,
    dilations: Ints | None = None,
    groups: Int | None = None,
    padding_after: Ints | None = None,
    output_padding: Ints | None = None,
    channels_last: Bool | None = None,
    dtype: DType | None = None,
) -> Value:
    """The gradient of `conv`'s x, given that of its result. `output_padding` lengthens the
    result.

    conv_transpose(x, w, strides: ints = 1, padding: ints = 0, dilations: ints = 1, groups:
    int = 1, padding_after?: ints, output_padding: ints = 0, channels_last: bool = false,
    dtype?: dtype)
    """
    return apply(
        "conv_transpose",
        x=x,
        w=w,
        strides=strides,
        padding=padding,
        dilations=dilations,
        groups=groups,
        padding_after=padding_after,
        output_padding=output_padding,
        channels_last=channels_last,
        dtype=dtype,
    )


def conv_weight_grad(
    x: Operand,
    dy: Operand,
    kernel_size: Ints,
    strides: Ints | None = None,
    padding: Ints | None = None,
    dilations: Ints | None = None,
    groups: Int | None = None,
    padding_after: Ints | None = None,
    channels_last: Bool | None = None,
    dtype: DType | None = None,
) -> Value:
    """The gradient of `conv`'s w.

    conv_weight_grad(x, dy, kernel_size: ints, strides: ints = 1, padding: ints = 0,
    dilations: ints = 1, groups: int = 1, padding_after?: ints, channels_last: bool = false,
    dtype?: dtype)
    """
    return apply(
        "conv_weight_grad",
        x=x,
        dy=dy,
        kernel_size=kernel_size,
        strides=strides,
        padding=padding,
        dilations=dilations,
        groups=groups,
        padding_after=padding_after,
        channels_last=channels_last,
        dtype=dtype,
    )


def attention(
    q: Operand,
    k: Operand,
    v: Operand,
    mask: Operand | None = None,
    bias: Operand | None = None,
    dropout: Operand | None = None,
    causal: Bool | None = None,
    scale: Float | None = None,
    softcap: Float | None = None,
) -> Value:
    """`softmax(q @ k^T * scale + bias) * dropout @ v` over `[..., heads, length, size]`.
    [Attention](attention.md) describes the arguments.

    attention(q, k, v, mask?: condition, bias?: wide, dropout?: tensor, causal: bool = false,
    scale?: float, softcap: float = 0)
    """
    return apply(
        "attention",
        q=q,
        k=k,
        v=v,
        mask=mask,
        bias=bias,
        dropout=dropout,
        causal=causal,
        scale=scale,
        softcap=softcap,
    )


def attention_log_sum_exp(
    q: Operand,
    k: Operand,
    mask: Operand | None = None,
    bias: Operand | None = None,
    causal: Bool | None = None,
    scale: Float | None = None,
    softcap: Float | None = None,
) -> Value:
    """For each query, `ln(sum(exp(scores)))`, in f32 for half types. 0 if all its scores are
    masked.

    attention_log_sum_exp(q, k, mask?: condition, bias?: wide, causal: bool = false, scale?:
    float, softcap: float = 0)
    """
    return apply(
        "attention_log_sum_exp",
        q=q,
        k=k,
        mask=mask,
        bias=bias,
        causal=causal,
        scale=scale,
        softcap=softcap,
    )


def attention_grad(
    q: Operand,
    k: Operand,
    v: Operand,
    dy: Operand,
    mask: Operand | None = None,
    bias: Operand | None = None,
    dropout: Operand | None = None,
    y: Operand | None = None,
    log_sum_exp: Operand | None = None,
    causal: Bool | None = None,
    scale: Float | None = None,
    softcap: Float | None = None,
) -> tuple[Value, ...]:
    """The gradients of `attention`. Given its result and `log_sum_exp`, it takes one pass over
    the scores.

    attention_grad(q, k, v, dy, mask?: condition, bias?: wide, dropout?: tensor, y?,
    log_sum_exp?: wide, causal: bool = false, scale?: float, softcap: float = 0) -> dq, dk,
    dv, dbias
    """
    return apply_many(
        "attention_grad",
        4,
        q=q,
        k=k,
        v=v,
        dy=dy,
        mask=mask,
        bias=bias,
        dropout=dropout,
        y=y,
        log_sum_exp=log_sum_exp,
        causal=causal,
        scale=scale,
        softcap=softcap,
    )


def relu(x: Operand) -> Value:
    """`maximum(x, 0)`.

    relu(x)
    """
    return apply("relu", x=x)


def sigmoid(x: Operand) -> Value:
    """`1 / (1 + e^-x)`.

    sigmoid(x)
    """
    return apply("sigmoid", x=x)


def silu(x: Operand) -> Value:
    """`x * sigmoid(x)`.

    silu(x)
    """
    return apply("silu", x=x)


def gelu(x: Operand, approximate: Word | None = None) -> Value:
    """`x * (1 + erf(x / sqrt 2)) / 2`, or its form with `tanh`.

    gelu(x, approximate: word in [none, tanh] = none)
    """
    return apply("gelu", x=x, approximate=approximate)


def softmax(x: Operand, axes: Ints | None = None) -> Value:
    """`exp(x - max) / sum`. This and the next three take the last axis by default.

    softmax(x, axes?: ints)
    """
    return apply("softmax", x=x, axes=axes)


def log_softmax(x: Operand, axes: Ints | None = None) -> Value:
    """`x - max - ln(sum(exp(x - max)))`.

    log_softmax(x, axes?: ints)
    """
    return apply("log_softmax", x=x, axes=axes)


def layer_norm(
    x: Operand,
    scale: Operand | None = None,
    bias: Operand | None = None,
    axes: Ints | None = None,
    epsilon: Float | None = None,
) -> Value:
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias`, with the biased variance.

    layer_norm(x, scale: wide = 1, bias: wide = 0, axes?: ints, epsilon: float = 1e-5)
    """
    return apply("layer_norm", x=x, scale=scale, bias=bias, axes=axes, epsilon=epsilon)


def rms_norm(
    x: Operand, scale: Operand | None = None, axes: Ints | None = None, epsilon: Float | None = None
) -> Value:
    """`x / sqrt(mean(x^2) + epsilon) * scale`.

    rms_norm(x, scale: wide = 1, axes?: ints, epsilon: float = 1e-6)
    """
    return apply("rms_norm", x=x, scale=scale, axes=axes, epsilon=epsilon)


def iota(shape: Shape, dtype: DType | None = None, axis: Int | None = None) -> Value:
    """Each element's position along the axis, or else its row-major position.

    iota(shape: shape, dtype: dtype = i64, axis?: int)
    """
    return apply("iota", shape=shape, dtype=dtype, axis=axis)


def size(length: Length) -> Value:
    """An extent as an i64 scalar.

    size(length: extent)
    """
    return apply("size", length=length)


def broadcast(x: Operand, shape: Shape) -> Value:
    """Stretches x to a shape, by NumPy's rules.

    broadcast(x, shape: shape)
    """
    return apply("broadcast", x=x, shape=shape)


def reshape(x: Operand, shape: Shape) -> Value:
    """The same row-major elements. One extent may be -1.

    reshape(x, shape: shape)
    """
    return apply("reshape", x=x, shape=shape)


def transpose(x: Operand, axes: Ints | None = None) -> Value:
    """Axis i is x's axis `axes[i]`. The default reverses them.

    transpose(x, axes?: ints)
    """
    return apply("transpose", x=x, axes=axes)


def window(
    x: Operand,
    axis: Int | None = None,
    start: Length | None = None,
    *,
    length: Length,
    step: Int | None = None,
) -> Value:
    """Element j along the axis is x's `start + j * step`, or 0 if it has none.

    window(x, axis: int = 0, start: extent = 0, length: extent, step: int = 1)
    """
    return apply("window", x=x, axis=axis, start=start, length=length, step=step)


def unfold(
    x: Operand, axis: Int | None = None, *, length: Length, step: Int | None = None
) -> Value:
    """Replaces an axis with two, whose element (i, j) is x's `i * step + j`, for j below
    `length`.

    unfold(x, axis: int = 0, length: extent, step: int = 1)
    """
    return apply("unfold", x=x, axis=axis, length=length, step=step)


def concat(*xs: Operand, axis: Int | None = None, length: Length | None = None) -> Value:
    """Joins tensors end to end along an axis. Their other extents are equal. `length` gives
    another name to the sum of their lengths.

    concat(*xs, axis: int = 0, length?: extent)
    """
    return apply("concat", *xs, axis=axis, length=length)


def barrier(x: Operand) -> Value:
    """x, which is stored and not fused with its users.

    barrier(x)
    """
    return apply("barrier", x=x)


def fill(shape: Shape, value: Float, dtype: DType | None = None) -> Value:
    """The value everywhere. For one given at launch, `broadcast` a scalar input.

    fill(shape: shape, value: number, dtype: dtype = f32)
    """
    return apply("fill", shape=shape, value=value, dtype=dtype)


def fill_v2_d(value: Float, shape: Shape, dtype: DType | None = None) -> Value:
    """The same as `fill`.

    fill_v2_d(value: number, shape: shape, dtype: dtype = f32)
    """
    return apply("fill_v2_d", value=value, shape=shape, dtype=dtype)


def split(
    x: Operand, count: Int | None = None, axis: Int | None = None, sizes: Ints | None = None
) -> tuple[Value, ...]:
    """Cuts an axis into `count` equal parts, or into parts of these sizes.

    split(x, count?: int, axis: int = 0, sizes?: ints) -> *parts
    """
    return apply_many(
        "split",
        len(sizes) if isinstance(sizes, Sequence) else count if isinstance(count, int) else 1,
        x=x,
        count=count,
        axis=axis,
        sizes=sizes,
    )


def tile(x: Operand, tiles: Length, axis: Int | None = None) -> Value:
    """Repeats the whole axis `tiles` times, at least once.

    tile(x, tiles: extent, axis: int = 1)
    """
    return apply("tile", x=x, tiles=tiles, axis=axis)


def slice(
    x: Operand, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Value:
    """Python's `start:end:step` on some axes, by default the leading ones. A bound counts from
    the end if negative. It is clamped on a static axis, and must fit a dynamic one unless it
    is 2^40 or more.

    slice(x, starts: ints, ends: ints, axes?: ints, steps?: ints)
    """
    return apply("slice", x=x, starts=starts, ends=ends, axes=axes, steps=steps)


def narrow(x: Operand, axis: Int, start: Length, length: Length, step: Int | None = None) -> Value:
    """`length` elements from `start` on, which must all lie within the axis.

    narrow(x, axis: int, start: extent, length: extent, step: int = 1)
    """
    return apply("narrow", x=x, axis=axis, start=start, length=length, step=step)


def flip(x: Operand, axes: Ints | None = None) -> Value:
    """Reverses axes, by default all.

    flip(x, axes?: ints)
    """
    return apply("flip", x=x, axes=axes)


def pad(
    x: Operand,
    before: Ints,
    after: Ints,
    axes: Ints | None = None,
    value: Float | None = None,
    mode: Word | None = None,
) -> Value:
    """Extends axes, by default the leading ones. A negative amount crops.

    pad(x, before: ints, after: ints, axes?: ints, value: number = 0, mode: word in [constant,
    edge, reflect] = constant)
    """
    return apply("pad", x=x, before=before, after=after, axes=axes, value=value, mode=mode)


def triu(x: Operand, diagonal: Operand | None = None) -> Value:
    """Keeps the elements of the last two axes with `j - i >= diagonal`, and zeroes the others.

    triu(x, diagonal: index = 0)
    """
    return apply("triu", x=x, diagonal=diagonal)


def tril(x: Operand, diagonal: Operand | None = None) -> Value:
    """The same for `j - i <= diagonal`.

    tril(x, diagonal: index = 0)
    """
    return apply("tril", x=x, diagonal=diagonal)


def one_hot(x: Operand, num_classes: Length, dtype: DType | None = None) -> Value:
    """A new last axis, with 1 at position x. A class out of range gives zeros.

    one_hot(x: index, num_classes: extent, dtype: dtype = i64)
    """
    return apply("one_hot", x=x, num_classes=num_classes, dtype=dtype)


def gather(x: Operand, indices: Operand, axis: Int | None = None) -> Value:
    """Picks along an axis, which the indices' axes replace.

    gather(x, indices: index, axis: int = 0)
    """
    return apply("gather", x=x, indices=indices, axis=axis)


def scatter_sum(x: Operand, indices: Operand, updates: Operand, axis: Int | None = None) -> Value:
    """x, with each update added where `gather` would read it. If the indices have the updates'
    shape, where `take_along_axis` would.

    scatter_sum(x, indices: index, updates, axis: int = 0)
    """
    return apply("scatter_sum", x=x, indices=indices, updates=updates, axis=axis)


def scatter_prod(x: Operand, indices: Operand, updates: Operand, axis: Int | None = None) -> Value:
    """The same with products.

    scatter_prod(x, indices: index, updates, axis: int = 0)
    """
    return apply("scatter_prod", x=x, indices=indices, updates=updates, axis=axis)


def scatter_max(x: Operand, indices: Operand, updates: Operand, axis: Int | None = None) -> Value:
    """The same with maxima.

    scatter_max(x, indices: index, updates, axis: int = 0)
    """
    return apply("scatter_max", x=x, indices=indices, updates=updates, axis=axis)


def scatter_min(x: Operand, indices: Operand, updates: Operand, axis: Int | None = None) -> Value:
    """The same with minima.

    scatter_min(x, indices: index, updates, axis: int = 0)
    """
    return apply("scatter_min", x=x, indices=indices, updates=updates, axis=axis)


def scatter_assign(
    x: Operand, indices: Operand, updates: Operand, axis: Int | None = None
) -> Value:
    """The same, but an element becomes its last update.

    scatter_assign(x, indices: index, updates, axis: int = 0)
    """
    return apply("scatter_assign", x=x, indices=indices, updates=updates, axis=axis)


def take_along_axis(x: Operand, indices: Operand, axis: Int) -> Value:
    """Picks along an axis with an index for each element, as in NumPy.

    take_along_axis(x, indices: index, axis: int)
    """
    return apply("take_along_axis", x=x, indices=indices, axis=axis)


def gather_nd(x: Operand, indices: Operand) -> Value:
    """The last axis of the indices, which is static, addresses x's leading axes.

    gather_nd(x, indices: index)
    """
    return apply("gather_nd", x=x, indices=indices)


def scatter(
    var: Operand,
    indices: Operand,
    updates: Operand,
    axis: Int | None = None,
    combine: Word | None = None,
) -> Value:
    """var, with each update combined into the element that `gather` would read, in row-major
    order. So repeats accumulate, and under `assign` the last wins. Integers wrap, and bools
    count as i8.

    scatter(var, indices: index, updates, axis: int = 0, combine: word in [add, sub, mul, min,
    max, assign] = add)
    """
    return apply("scatter", var=var, indices=indices, updates=updates, axis=axis, combine=combine)


def inplace_index_add(
    var: Operand,
    indices: Operand,
    updates: Operand,
    axis: Int | None = None,
    combine: Word | None = None,
) -> Value:
    """TBE's name for `scatter`.

    inplace_index_add(var, indices: index, updates, axis: int = 0, combine: word in [add] =
    add)
    """
    return apply(
        "inplace_index_add", var=var, indices=indices, updates=updates, axis=axis, combine=combine
    )


def scatter_nd(
    var: Operand, indices: Operand, updates: Operand, combine: Word | None = None
) -> Value:
    """The same where `gather_nd` would read. The indices have rank 2 or more.

    scatter_nd(var, indices: index, updates, combine: word in [add, sub, mul, min, max,
    assign] = add)
    """
    return apply("scatter_nd", var=var, indices=indices, updates=updates, combine=combine)


def segment_sum(x: Operand, segment_ids: Operand, num_segments: Length) -> Value:
    """Adds up the rows of x that have the same id. The ids may be in any order.

    segment_sum(x, segment_ids: index, num_segments: extent)
    """
    return apply("segment_sum", x=x, segment_ids=segment_ids, num_segments=num_segments)


def segment_max_d(x: Operand, segment_ids: Ints) -> Value:
    """The maximum of the rows with each id up to the last, or 0 if there are none. The ids do
    not decrease, and the number of rows is static.

    segment_max_d(x, segment_ids: ints)
    """
    return apply("segment_max_d", x=x, segment_ids=segment_ids)


def philox(a: Operand, b: Operand) -> Value:
    """The first two words of Philox4x32-10, for the key a and the counter b.

    philox(a, b)
    """
    return apply("philox", a=a, b=b)


def random_bits(
    seed: Operand, shape: Shape, dtype: DType | None = None, offset: Operand | None = None
) -> Value:
    """The low bits of `philox(seed, offset + row-major position)`.

    random_bits(seed: index, shape: shape, dtype: dtype in [u8, u16, u32, u64] = u32, offset:
    index = 0)
    """
    return apply("random_bits", seed=seed, shape=shape, dtype=dtype, offset=offset)


def random_uniform(
    seed: Operand, shape: Shape, dtype: DType | None = None, offset: Operand | None = None
) -> Value:
    """In [0, 1): the highest of those 64 bits, as many as the dtype's precision.

    random_uniform(seed: index, shape: shape, dtype: dtype in [f16, bf16, f32, f64] = f32,
    offset: index = 0)
    """
    return apply("random_uniform", seed=seed, shape=shape, dtype=dtype, offset=offset)


def random_normal(
    seed: Operand, shape: Shape, dtype: DType | None = None, offset: Operand | None = None
) -> Value:
    """`sqrt(-2 ln(1 - u)) * cos(2 pi v)`, where u and v are the top 24 bits (for f64, all 32) of
    the high and the low word, as fractions.

    random_normal(seed: index, shape: shape, dtype: dtype in [f16, bf16, f32, f64] = f32,
    offset: index = 0)
    """
    return apply("random_normal", seed=seed, shape=shape, dtype=dtype, offset=offset)


def fake_quant_per_layer(
    x: Operand,
    min: Operand,
    max: Operand,
    num_bits: Int | None = None,
    narrow_range: Bool | None = None,
    symmetric: Bool | None = None,
) -> Value:
    """Rounds x, halves up, to the nearest of `2^num_bits` levels (one fewer if narrow) over
    [min, max], nudged so that 0 is a level. A symmetric range's zero point is exactly
    `2^(num_bits - 1)`. num_bits is at most 32. An empty range gives NaN.

    fake_quant_per_layer(x, min: wide, max: wide, num_bits: int = 8, narrow_range: bool =
    false, symmetric: bool = false)
    """
    return apply(
        "fake_quant_per_layer",
        x=x,
        min=min,
        max=max,
        num_bits=num_bits,
        narrow_range=narrow_range,
        symmetric=symmetric,
    )


def fake_quant_perchannel(
    x: Operand,
    min: Operand,
    max: Operand,
    num_bits: Int | None = None,
    narrow_range: Bool | None = None,
    symmetric: Bool | None = None,
    channel_axis: Int | None = None,
) -> Value:
    """The same with a range for each channel. Channel axis 0 means 1 if the vectors fit only
    that.

    fake_quant_perchannel(x, min: wide, max: wide, num_bits: int = 8, narrow_range: bool =
    false, symmetric: bool = false, channel_axis: int = 1)
    """
    return apply(
        "fake_quant_perchannel",
        x=x,
        min=min,
        max=max,
        num_bits=num_bits,
        narrow_range=narrow_range,
        symmetric=symmetric,
        channel_axis=channel_axis,
    )


def minmax_update_perlayer(
    x: Operand, min: Operand, max: Operand, ema: Bool | None = None, ema_decay: Float | None = None
) -> tuple[Value, ...]:
    """`min(0, d * min + (1 - d) * min(x))` and the like for max, of shape `[1]` and in the
    dtypes of min and max. d is `ema_decay` under `ema`, else 0.

    minmax_update_perlayer(x, min: wide, max: wide, ema: bool = false, ema_decay: float =
    0.999) -> min_up, max_up
    """
    return apply_many(
        "minmax_update_perlayer", 2, x=x, min=min, max=max, ema=ema, ema_decay=ema_decay
    )


def minmax_update_perchannel(
    x: Operand,
    min: Operand,
    max: Operand,
    ema: Bool | None = None,
    ema_decay: Float | None = None,
    channel_axis: Int | None = None,
) -> tuple[Value, ...]:
    """The same for each channel, whose axis is found as in `fake_quant_perchannel`.

    minmax_update_perchannel(x, min: wide, max: wide, ema: bool = false, ema_decay: float =
    0.999, channel_axis: int = 1) -> min_up, max_up
    """
    return apply_many(
        "minmax_update_perchannel",
        2,
        x=x,
        min=min,
        max=max,
        ema=ema,
        ema_decay=ema_decay,
        channel_axis=channel_axis,
    )


def fake_learned_scale_quant_perlayer(
    x: Operand, alpha: Operand, quant_max: Operand, neg_trunc: Bool | None = None
) -> Value:
    """`floor(clip(x / alpha, m, 1) * quant_max + 1/2) / quant_max * alpha`, where m is 0 under
    `neg_trunc`, else -1.

    fake_learned_scale_quant_perlayer(x, alpha: wide, quant_max: wide, neg_trunc: bool =
    false)
    """
    return apply(
        "fake_learned_scale_quant_perlayer",
        x=x,
        alpha=alpha,
        quant_max=quant_max,
        neg_trunc=neg_trunc,
    )


def fake_learned_scale_quant_perchannel_grad_d_reduce(
    dout_alpha: Operand, channel_axis: Int | None = None
) -> Value:
    """The sum over every axis but the channel's.

    fake_learned_scale_quant_perchannel_grad_d_reduce(dout_alpha, channel_axis: int = 1)
    """
    return apply(
        "fake_learned_scale_quant_perchannel_grad_d_reduce",
        dout_alpha=dout_alpha,
        channel_axis=channel_axis,
    )


def correction_mul(
    x: Operand, batch_std: Operand, running_std: Operand, channel: Int | None = None
) -> Value:
    """`x * (batch_std / running_std)`, with vectors along the axis `channel`.

    correction_mul(x, batch_std, running_std, channel: int = 1)
    """
    return apply(
        "correction_mul", x=x, batch_std=batch_std, running_std=running_std, channel=channel
    )


def correction_mul_grad(
    dout: Operand, x: Operand, batch_std: Operand, running_std: Operand, channel: Int | None = None
) -> tuple[Value, ...]:
    """`dout * (batch_std / running_std)` and `dout * x / running_std`, both of x's shape.

    correction_mul_grad(dout, x, batch_std: wide, running_std: wide, channel: int = 1) -> dx,
    mul_dx
    """
    return apply_many(
        "correction_mul_grad",
        2,
        dout=dout,
        x=x,
        batch_std=batch_std,
        running_std=running_std,
        channel=channel,
    )


def batchnorm_fold2(
    x: Operand,
    beta: Operand,
    gamma: Operand,
    batch_std: Operand,
    batch_mean: Operand,
    running_std: Operand,
) -> Value:
    """`x * (running_std / batch_std) + (beta - batch_mean / batch_std * gamma)`, with vectors
    along axis 1.

    batchnorm_fold2(x, beta, gamma, batch_std, batch_mean, running_std)
    """
    return apply(
        "batchnorm_fold2",
        x=x,
        beta=beta,
        gamma=gamma,
        batch_std=batch_std,
        batch_mean=batch_mean,
        running_std=running_std,
    )


def batchnorm_fold_grad(
    d_batch_mean: Operand,
    d_batch_std: Operand,
    x: Operand,
    batch_mean: Operand,
    batch_std: Operand,
    epsilon: Float | None = None,
    is_training: Bool | None = None,
    freeze_bn: Int | None = None,
) -> Value:
    """`((x - batch_mean) * d_batch_std / batch_std + d_batch_mean) / M`, with vectors along axis
    1. M is the product of x's other extents, at any rank. The attributes have no effect.

    batchnorm_fold_grad(d_batch_mean: wide, d_batch_std: wide, x, batch_mean: wide, batch_std:
    wide, epsilon: float = 1e-5, is_training: bool = true, freeze_bn: int = 0)
    """
    return apply(
        "batchnorm_fold_grad",
        d_batch_mean=d_batch_mean,
        d_batch_std=d_batch_std,
        x=x,
        batch_mean=batch_mean,
        batch_std=batch_std,
        epsilon=epsilon,
        is_training=is_training,
        freeze_bn=freeze_bn,
    )


def clip_boxes_d(boxes: Operand, img_size: Ints) -> Value:
    """Clamps rows (x1, y1, x2, y2) to [0, W] and [0, H], where `img_size` is [H, W].

    clip_boxes_d(boxes, img_size: ints)
    """
    return apply("clip_boxes_d", boxes=boxes, img_size=img_size)


def decode_cornerpoints_target_bg(prediction: Operand, anchors: Operand) -> Value:
    """Scales each row's two points by its anchor's width and height, and adds the anchor's
    centre.

    decode_cornerpoints_target_bg(prediction, anchors)
    """
    return apply("decode_cornerpoints_target_bg", prediction=prediction, anchors=anchors)


def decode_cornerpoints_target_wrt_center_v1(prediction: Operand, anchors: Operand) -> Value:
    """The same for four points, from the midpoints of the edges at y1, x2, y2 and x1.

    decode_cornerpoints_target_wrt_center_v1(prediction, anchors)
    """
    return apply("decode_cornerpoints_target_wrt_center_v1", prediction=prediction, anchors=anchors)


def grad(y: Operand, dy: Operand, *xs: Operand) -> tuple[Value, ...]:
    """The [gradient](gradients.md) of each of xs, given the gradient dy of y. dy broadcasts, so
    1 stands for the sum of y.

    grad(y: tensor, dy: tensor, *xs: tensor) -> *gradients
    """
    return apply_many("grad", len(xs), y, dy, *xs)


def stop_gradient(x: Operand) -> Value:
    """x, with a gradient of zero.

    stop_gradient(x)
    """
    return apply("stop_gradient", x=x)


def leaky_relu_grad(g: Operand, x: Operand, negative_slope: Float | None = None) -> Value:
    """g where `x > 0`, else `negative_slope * g`.

    leaky_relu_grad(g, x, negative_slope: float = 0)
    """
    return apply("leaky_relu_grad", g=g, x=x, negative_slope=negative_slope)


def nll_loss_grad(
    x: Operand,
    y_grad: Operand,
    target: Operand,
    weight: Operand,
    total_weight: Operand,
    reduction: Word | None = None,
) -> Value:
    """Zeros of x's shape, `[N, C]` or `[C]`, but for `-weight[t] * y_grad` at each row's target
    t. `mean` divides by `total_weight`, so a zero there gives an infinity or NaN. A target
    out of range fails the launch.

    nll_loss_grad(x, y_grad, target: index, weight, total_weight, reduction: word in [none,
    sum, mean] = mean)
    """
    return apply(
        "nll_loss_grad",
        x=x,
        y_grad=y_grad,
        target=target,
        weight=weight,
        total_weight=total_weight,
        reduction=reduction,
    )


def max_pool_grad_with_argmax(
    x: Operand,
    grad: Operand,
    argmax: Operand,
    ksize: Ints,
    strides: Ints,
    pads: Ints,
    dilation: Ints | None = None,
    ceil_mode: Bool | None = None,
    index_type: DType | None = None,
) -> Value:
    """The adjoint of max pooling, on the stored shape `[N, C1, H, W, 16]` with H and W static.
    argmax is a u16 mask `[N, C1, kh * kw, ceil(Ho * Wo / 16) + 1, 16]` with a word for each
    tap and output, whose lowest bit is lane 0. Each set bit adds that lane of grad at its
    tap, if that is in the image.

    max_pool_grad_with_argmax(x, grad, argmax: index, ksize: ints, strides: ints, pads: ints,
    dilation: ints = [1, 1, 1, 1], ceil_mode: bool = false, index_type: dtype in [i32, i64] =
    i32)
    """
    return apply(
        "max_pool_grad_with_argmax",
        x=x,
        grad=grad,
        argmax=argmax,
        ksize=ksize,
        strides=strides,
        pads=pads,
        dilation=dilation,
        ceil_mode=ceil_mode,
        index_type=index_type,
    )


def pack(x: Operand, layout: Word) -> Value:
    """The storage of a logical tensor in a [layout](layouts.md), with zeros as padding.

    pack(x, layout: word)
    """
    return apply("pack", x=x, layout=layout)


def unpack(x: Operand, layout: Word, shape: Shape) -> Value:
    """The logical tensor of this shape that x stores.

    unpack(x, layout: word, shape: shape)
    """
    return apply("unpack", x=x, layout=layout, shape=shape)


def hwcn_2_fractal_z_c04(x: Operand) -> Value:
    """Packs `[H, W, C, N]`, with C at most 4, as FRACTAL_Z_C04.

    hwcn_2_fractal_z_c04(x)
    """
    return apply("hwcn_2_fractal_z_c04", x=x)


def ndhwc_2_ndc1hwc0(x: Operand, pad_depth: Bool | None = None) -> Value:
    """Packs `[N, D, H, W, C]` as NDC1HWC0. `pad_depth` puts one slice of zeros at each end of D.

    ndhwc_2_ndc1hwc0(x, pad_depth: bool = false)
    """
    return apply("ndhwc_2_ndc1hwc0", x=x, pad_depth=pad_depth)


def __getattr__(name: str) -> NoReturn:
    """The compiler's own message suggests an operator."""
    if not name.startswith("_"):
        try:
            relay.infer_types(f"y = {name}()")
        except GraphError as error:
            if "unknown operator" in str(error):
                raise AttributeError(str(error).partition(": ")[2]) from None
    raise AttributeError(f"module 'opkiln.ops' has no attribute {name!r}")

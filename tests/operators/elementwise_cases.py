import math
import operator

import numpy as np
from dtypes import (
    ALL,
    FLOATS,
    INTEGERS,
    NUMBERS,
    convert,
    edge_values,
    limits,
    storage,
)
from graph import case

FUNCTION_ULPS = 4  # What the numerics promise of an elementary function.
erf = np.vectorize(math.erf, otypes=[float])
erfc = np.vectorize(math.erfc, otypes=[float])


def maximum(a, b):
    return np.where((a > b) | (a != a), a, b)


def minimum(a, b):
    return np.where((a < b) | (a != a), a, b)


def exactly(function):
    """On Python's unbounded integers, wrapped at the end."""

    def apply(a, b):
        whole = np.frompyfunc(lambda x, y: function(x, y) % 2**64, 2, 1)
        return whole(a.astype(object), b.astype(object)).astype(np.uint64).astype(a.dtype)

    return apply


@exactly
def truncated_quotient(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


@exactly
def truncated_remainder(a, b):
    return abs(a) % abs(b) * (-1 if a < 0 else 1)


# The dtypes, the formula and the ULPs allowed.
UNARY = {
    "neg": (NUMBERS, np.negative, 0),
    "abs": (NUMBERS, np.abs, 0),
    "square": (NUMBERS, np.square, 0),
    "sqrt": (FLOATS, np.sqrt, 0),
    "reciprocal": (FLOATS, np.reciprocal, 0),
    "rsqrt": (FLOATS, lambda x: 1 / np.sqrt(x), 2),
    "floor": (FLOATS, np.floor, 0),
    "ceil": (FLOATS, np.ceil, 0),
    "trunc": (FLOATS, np.trunc, 0),
    "round_even": (FLOATS, np.rint, 0),
    "sign": (NUMBERS, lambda x: np.where(x == 0, x, np.sign(x)), 0),
    "relu": (NUMBERS, lambda x: maximum(x, np.zeros_like(x)), 0),
    "bit_not": (INTEGERS, np.invert, 0),
    "barrier": (ALL, np.copy, 0),
    "stop_gradient": (ALL, np.copy, 0),
    "exp": (FLOATS, np.exp, FUNCTION_ULPS),
    "log1p": (FLOATS, np.log1p, FUNCTION_ULPS),
    "tanh": (FLOATS, np.tanh, FUNCTION_ULPS),
    "acos": (FLOATS, np.arccos, FUNCTION_ULPS),
    "sin": (FLOATS, np.sin, FUNCTION_ULPS),
    "cos": (FLOATS, np.cos, FUNCTION_ULPS),
    "tan": (FLOATS, np.tan, FUNCTION_ULPS),
    "erf": (FLOATS, erf, FUNCTION_ULPS),
    "is_nan": (FLOATS, np.isnan, 0),
    "is_inf": (FLOATS, np.isinf, 0),
    "logical_not": (ALL, lambda x: x == 0, 0),
}

BINARY = {
    "add": (NUMBERS, np.add),
    "sub": (NUMBERS, np.subtract),
    "subtract": (NUMBERS, np.subtract),
    "mul": (NUMBERS, np.multiply),
    "maximum": (ALL, maximum),
    "minimum": (ALL, minimum),
    "bit_and": (INTEGERS, np.bitwise_and),
    "bit_or": (INTEGERS, np.bitwise_or),
    "bit_xor": (INTEGERS, np.bitwise_xor),
    "shift_left": (INTEGERS, exactly(lambda a, b: a << b if 0 <= b < 64 else 0)),
    "shift_right": (INTEGERS, exactly(lambda a, b: a >> (b if 0 <= b < 64 else 64))),
    "equal": (ALL, np.equal),
    "not_equal": (ALL, np.not_equal),
    "less": (NUMBERS, np.less),
    "less_equal": (NUMBERS, np.less_equal),
    "greater": (NUMBERS, np.greater),
    "greater_equal": (NUMBERS, np.greater_equal),
}

# For floats and for integers.
DIVISIONS = {
    "div": (np.divide, truncated_quotient),
    "rem": (None, truncated_remainder),
    "mod": (np.fmod, truncated_remainder),
    "floor_mod": (np.mod, exactly(operator.mod)),
    "floor_div": (np.floor_divide, exactly(operator.floordiv)),
}


def result_type(values, dtype):
    return "bool" if values.dtype == bool else dtype


@case(*UNARY)
def unary(g):
    dtypes, formula, ulps = UNARY[g.op]
    inputs = [g.edges(dtype) for dtype in dtypes]
    inputs += [g.random(dtypes[2], shape) for shape in [(), (0, 3), (3, 1, 67)]]
    for x in inputs:
        y = formula(x.values)
        g.check([x], y, dtype=result_type(y, x.dtype), ulps=ulps)


@case(*BINARY)
def binary(g):
    dtypes, formula = BINARY[g.op]
    pairs = [g.pairs(dtype) for dtype in dtypes]
    pairs.append((g.random(dtypes[2], (3, 1, 5, 1)), g.random(dtypes[2], (7, 1, 19))))
    pairs.append((g.random(dtypes[0], ()), g.random(dtypes[0], (131,))))
    for a, b in pairs:
        y = formula(a.values, b.values)
        g.check([a, b], y, dtype=result_type(y, a.dtype))


@case(*DIVISIONS)
def division(g):
    of_floats, of_integers = DIVISIONS[g.op]
    for dtype in INTEGERS:
        a = g.edges(dtype)
        b = g.input(dtype, a.values[a.values != 0, None])
        g.check([a, b], of_integers(a.values, b.values))
    for dtype in FLOATS if of_floats else []:
        a, b = g.pairs(dtype)
        # The reference says that a remainder in f64 may err by a rounding of a.
        ulps = 1 if dtype == "f64" and g.op.endswith("mod") else 0
        g.check([a, b], of_floats(a.values, b.values), ulps=ulps, scale=abs(a.values))


@case("logical_and", "logical_or")
def logical(g):
    for first, second in [*zip(ALL, ALL, strict=True), ("f16", "i8"), ("bool", "f32")]:
        a, b = g.input(first, edge_values(first)[:, None]), g.edges(second)
        g.check([a, b], getattr(np, g.op)(a.values != 0, b.values != 0), dtype="bool")


@case("select", "where")
def select(g):
    for dtype in ALL:
        c, a, b = g.random("bool", (5, 1, 19)), g.edges(dtype, (3, 19)), g.edges(dtype, (5, 3, 1))
        g.check([c, a, b], np.where(c.values, a.values, b.values), dtype=dtype)


def saturated(x, dtype):
    low, high = limits(dtype)
    whole = [0 if math.isnan(v) else int(min(max(v, low), high)) for v in x.tolist()]
    return np.array(whole, dtype=storage(dtype))


@case("cast")
def cast(g):
    for source in ALL:
        x = g.edges(source)
        for to in ALL:
            y = saturated(x.values, to) if source in FLOATS and to in INTEGERS else x.values
            g.check([x], y, {"dtype": to}, dtype=to)


@case("signbit")
def signbit(g):
    for dtype in NUMBERS:
        values = edge_values(dtype)
        x = g.input(dtype, values[values == values])
        g.check([x], np.signbit(x.values), dtype="bool")


@case("log")
def log(g):
    for dtype in FLOATS:
        x = g.edges(dtype)
        g.check([x], np.log(x.values), ulps=FUNCTION_ULPS)
        g.check([x], np.log2(x.values), {"base": 2}, ulps=FUNCTION_ULPS)
        g.check([x], np.log10(x.values), {"base": 10, "precision": "intrinsic"}, ulps=FUNCTION_ULPS)


@case("exp2", "expm1")
def exponentials(g):
    for dtype in NUMBERS:
        x = g.edges(dtype)
        y = getattr(np, g.op)(x.values.astype(np.float64))
        g.check([x], y, dtype=dtype if dtype in FLOATS else "f32", ulps=FUNCTION_ULPS)


def scalar_power(x, p):
    if p == 0:
        return np.ones_like(x)
    if abs(p) == 0.5:
        y = np.sqrt(x)
    elif p == int(p):
        y = x ** abs(p)
    else:
        y = np.where(x < 0, np.nan, abs(x) ** abs(p))
    return 1 / y if p < 0 else y


@case("pow")
def power(g):
    for dtype in FLOATS:
        a, b = g.pairs(dtype)
        # Given one exponent of 1/2 for many bases, NumPy takes a square root and not C's pow.
        bases, exponents = (v.copy() for v in np.broadcast_arrays(a.values, b.values))
        g.check([a, b], np.power(bases, exponents), ulps=FUNCTION_ULPS)
        for p in [0, 0.5, -0.5, 1, 2, 7, -3, 1.75, -2.25]:
            g.check([b], scalar_power(b.values, p), {"p": p}, ulps=FUNCTION_ULPS)
    for dtype in INTEGERS:
        x = g.edges(dtype)
        for p in [0, 1, 2, 13]:
            g.check([x], x.values**p, {"p": p})
        for p in [0.5, 1.5]:
            y = scalar_power(convert(x.values, "f32"), p)
            g.check([x], y, {"p": p}, dtype="f32", ulps=FUNCTION_ULPS)


@case("round")
def round_to_decimals(g):
    for dtype in FLOATS:
        x = g.edges(dtype)
        g.check([x], np.rint(x.values))
        # Eighths times these powers of ten are exact, so ties are real ones.
        x = g.input(dtype, [*np.arange(-300, 300, 7) / 8, 15, 25, -35, np.inf, np.nan])
        for decimals in [2, 1, -1]:
            g.check([x], np.round(x.values, decimals), {"decimals": decimals}, ulps=1)
    for dtype in INTEGERS:
        x = g.edges(dtype)
        g.check([x], x.values, {"decimals": 2})
        g.check([x], exactly(round)(x.values, np.array(-1)), {"decimals": -1})


@case("clip")
def clip(g):
    for dtype in NUMBERS:
        x, lo, hi = g.edges(dtype, (5, 19)), g.edges(dtype, (5, 1)), g.edges(dtype, (19,))
        g.check([x, lo, hi], minimum(maximum(x.values, lo.values), hi.values))
        g.check([x, 1, 3], np.clip(x.values, 1, 3))
        g.check([x], np.minimum(x.values, 2), {"hi": 2})
        g.check([x], x.values)


@case("addcdiv")
def addcdiv(g):
    for dtype in FLOATS:
        a, b, c = g.random(dtype, (3, 1, 19)), g.random(dtype, (5, 1)), g.random(dtype, (19,))
        c = g.input(dtype, [0, np.inf, np.nan, *c.values[3:]])
        for alpha in [None, -0.3]:
            term = b.values / c.values * convert(alpha or 1, dtype)
            scale = abs(a.values) + abs(term)
            g.check([a, b, c], a.values + term, {"alpha": alpha}, ulps=2, scale=scale)


@case("leaky_relu_grad")
def leaky_relu_grad(g):
    for dtype in FLOATS:
        grad, x = g.pairs(dtype)
        for slope in [None, 0.25]:
            y = np.where(x.values > 0, grad.values, (slope or 0) * grad.values)
            g.check([grad, x], y, {"negative_slope": slope})


@case("sigmoid")
def sigmoid(g):
    for dtype in FLOATS:
        x = g.edges(dtype)
        small = np.exp(-abs(x.values))
        g.check([x], np.where(x.values < 0, small, 1) / (1 + small), ulps=FUNCTION_ULPS + 2)


@case("silu")
def silu(g):
    for dtype in FLOATS:
        x = g.random(dtype, (5, 131), -20, 20)
        g.check([x], x.values / (1 + np.exp(-x.values)), ulps=FUNCTION_ULPS + 3)


@case("grad")
def grad(g):
    for dtype in FLOATS:
        x, w, dy = (g.random(dtype, shape) for shape in [(5, 19), (19,), (5, 19)])
        terms = dy.values * x.values
        product = f"{x} * stop_gradient({w})"
        g.output(f"grad({product}, {dy}, {x})", dtype, dy.values * w.values)
        g.output(
            f"grad({x} * {w}, {dy}, {w})", dtype, terms.sum(0), ulps=8, scale=abs(terms).sum(0)
        )


@case("gelu")
def gelu(g):
    for dtype in FLOATS:
        x = g.edges(dtype)
        v = x.values
        inner = math.sqrt(2 / math.pi) * (v + 0.044715 * v**3)
        # Both formulas cancel below zero, so their error is relative to x.
        tolerance = {"ulps": FUNCTION_ULPS, "scale": abs(v)}
        g.check([x], v / 2 * erfc(-v / math.sqrt(2)), **tolerance)
        g.check([x], v / 2 * (1 + np.tanh(inner)), {"approximate": "tanh"}, **tolerance)

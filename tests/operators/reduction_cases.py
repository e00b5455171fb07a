import numpy as np
from dtypes import ALL, FLOATS, NUMBERS, limits
from graph import case

# Of the sum of magnitudes: what a pairwise sum of a few thousand terms may lose.
SUM_ULPS = 8

# The shape, the axes and keep_dims.
GEOMETRIES = [
    ((5, 131), (-1,), False),
    ((37, 3, 19), (0,), True),
    ((3, 7, 5), (0, 2), False),
    ((7, 301), None, False),
]
RARE_GEOMETRIES = [((3, 0), (1,), False), ((), None, False), ((2, 3), (), False)]


def samples(g, dtypes, low=-4, high=4):
    for dtype in dtypes:
        for shape, axes, keep in GEOMETRIES + (RARE_GEOMETRIES if dtype in ("f32", "i8") else []):
            yield g.random(dtype, shape, low, high), axes, keep
        if dtype in FLOATS:
            special = [[1, np.nan, 2], [np.inf, 1, 2], [np.inf, -np.inf, 1], [0, 0, 0], [0, 1, 0]]
            yield g.input(dtype, special), (1,), False
        else:
            yield g.edges(dtype, (19, 2)), (1,), False


@case("reduce_sum", "reduce_mean")
def sums(g):
    is_mean = g.op == "reduce_mean"
    for x, axes, keep in samples(g, FLOATS if is_mean else NUMBERS):
        y, scale = (np.sum(v, axes, v.dtype, keepdims=keep) for v in (x.values, abs(x.values)))
        if is_mean:
            count = x.values.size / y.size
            y, scale = y / count, scale / count
        g.check([x], y, {"axes": axes, "keep_dims": keep}, ulps=SUM_ULPS, scale=scale)


@case("reduce_prod", "prod")
def products(g):
    for x, axes, keep in samples(g, NUMBERS, 0.9, 1.1):
        if x.dtype not in FLOATS:
            x = g.input(x.dtype, x.values | 1)  # Even factors would soon wrap to zero.
        y = np.prod(x.values, axes, x.values.dtype, keepdims=keep)
        g.check([x], y, {"axes": axes, "keep_dims": keep}, ulps=x.values.size / y.size)


@case("reduce_max", "reduce_min")
def extremes(g):
    formula, side = (np.max, 0) if g.op == "reduce_max" else (np.min, 1)
    for x, axes, keep in samples(g, ALL):
        y = formula(x.values, axes, keepdims=keep, initial=limits(x.dtype)[side])
        g.check([x], y, {"axes": axes, "keep_dims": keep}, signed_zeros=False)


@case("reduce_all", "reduce_any", "all", "any")
def truths(g):
    is_all = g.op.endswith("all")
    for x, axes, keep in samples(g, ALL):
        # About half of the results get an element that decides them.
        count = max(x.values.size / np.all(x.values, axes).size, 2)
        is_rare = g.rng.random(x.values.shape) < 0.7 / count
        values = np.where(x.values == 0, np.ones_like(x.values), x.values)
        x = g.input(x.dtype, np.where(is_rare == is_all, np.zeros_like(values), values))
        y = (np.all if is_all else np.any)(x.values, axes, keepdims=keep)
        g.check([x], y, {"axes": axes, "keep_dims": keep}, dtype="bool")


@case("argmax", "argmin")
def positions(g):
    for dtype in ALL:
        for x, axis, keep, to in [
            (g.edges(dtype, (19, 7)), -1, False, None),
            (g.random(dtype, (37, 3, 5)), 0, True, "i32"),
            (g.random(dtype, (7, 301)), None, False, None),
        ]:
            y = getattr(np, g.op)(x.values, axis, keepdims=keep)
            g.check([x], y, {"axis": axis, "keep_dims": keep, "dtype": to}, dtype=to or "i64")


@case("var")
def variance(g):
    for dtype in FLOATS:
        for shape, dims, keep in GEOMETRIES:
            x = g.random(dtype, shape, 96, 104)  # Far from zero, where E[x^2] - E[x]^2 cancels.
            for correction in [None, 0]:
                y = np.var(x.values, dims, ddof=1 if correction is None else 0, keepdims=keep)
                attributes = {"dims": dims, "correction": correction, "keepdim": keep}
                g.check([x], y, attributes, ulps=2 * SUM_ULPS)
        x = g.input(dtype, [[1, 3], [2, 2], [np.inf, 0]])
        g.check([x], [np.inf, np.nan, np.nan], {"dims": [1], "correction": 5})


@case("l2_loss")
def l2_loss(g):
    for dtype in FLOATS:
        # The last one's sum of squares is beyond f16, and half of it is not.
        for x in [g.random(dtype, (3, 7, 67)), g.random(dtype, ()), g.input(dtype, [256, -200])]:
            g.check([x], [np.sum(x.values**2) / 2], ulps=SUM_ULPS)


@case("cumsum", "cumprod", "running_sum", "running_prod")
def scans(g):
    is_sum, widens = g.op.endswith("sum"), g.op.startswith("cum")
    formula, bounds = (np.cumsum, (-4, 4)) if is_sum else (np.cumprod, (0.9, 1.1))
    for dtype in ALL if widens else NUMBERS:
        to = "i64" if widens and dtype not in [*FLOATS, "u64"] else dtype
        inputs = [
            (g.random(dtype, (3, 131), *bounds), -1),
            (g.random(dtype, (7, 5, 19), *bounds), 1),
        ]
        if dtype in FLOATS:
            inputs.append((g.input(dtype, [[1, np.inf, 0, -np.inf], [2, np.nan, 1, 1]]), 1))
        for x, axis in inputs:
            v = x.values if to == dtype else x.values.astype(np.int64)
            y, scale = formula(v, axis, v.dtype), formula(abs(v), axis, v.dtype)
            g.check([x], y, {"axis": axis}, to, ulps=v.shape[axis] / 2, scale=scale)


NORMALISED = [((5, 131), None), ((37, 3, 5), (0,)), ((2, 7, 9), (1, 2)), ((3, 1), None)]


@case("softmax", "log_softmax")
def softmax(g):
    for dtype in FLOATS:
        inputs = [(g.random(dtype, shape), axes) for shape, axes in NORMALISED]
        special = [[1000, 1000, 996], [-np.inf, 0, 1], [-np.inf] * 3, [np.nan, 0, 1]]
        for x, axes in [*inputs, (g.input(dtype, special), None)]:
            shifted = x.values - x.values.max(axes or -1, keepdims=True)
            total = np.exp(shifted).sum(axes or -1, keepdims=True)
            if g.op == "softmax":
                # Rounding a difference of up to 8 costs its exponential 4 more.
                g.check([x], np.exp(shifted) / total, {"axes": axes}, ulps=SUM_ULPS + 8)
            else:
                y = shifted - np.log(total)
                g.check([x], y, {"axes": axes}, ulps=SUM_ULPS, scale=1 + abs(y))


@case("logsumexp")
def log_sum_exp(g):
    for x, axes, keep in samples(g, FLOATS):
        y = np.log(np.sum(np.exp(x.values), axes, keepdims=keep))
        g.check([x], y, {"axes": axes, "keep_dims": keep}, ulps=SUM_ULPS, scale=1 + abs(y))
    g.check(
        [g.input("f32", [[1000, 1000], [-np.inf] * 2])],
        np.array([1000 + np.log(2), -np.inf]),
        {"axes": (1,)},
        ulps=1,
    )


@case("layer_norm", "rms_norm")
def norms(g):
    centres = g.op == "layer_norm"
    for dtype in FLOATS:
        for (shape, axes), epsilon in zip(NORMALISED, [None, 0.25, None, None], strict=True):
            x = g.random(dtype, shape)
            weights = "f32" if dtype == "bf16" else dtype
            gain, bias = g.random(weights, shape[-1:]), g.random(weights, shape[-1:])
            mean = x.values.mean(axes or -1, keepdims=True) if centres else 0
            power = ((x.values - mean) ** 2).mean(axes or -1, keepdims=True)
            spread = np.sqrt(power + (epsilon or (1e-5 if centres else 1e-6)))
            unit, size = (x.values - mean) / spread, (abs(x.values) + 1) / spread
            attributes = {"axes": axes, "epsilon": epsilon}
            g.check([x], unit, attributes, ulps=SUM_ULPS, scale=size)
            y = unit * gain.values + centres * bias.values
            size = size * abs(gain.values) + abs(y)
            g.check([x, gain, bias][: 2 + centres], y, attributes, ulps=SUM_ULPS, scale=size)

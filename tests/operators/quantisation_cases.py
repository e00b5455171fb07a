import itertools

import numpy as np
from dtypes import FLOATS, convert
from graph import case

ULPS = 4  # A few roundings, of the largest term.
TIE_MARGIN = 1e-3  # Nearer to a tie than this, in steps, f32 may round the other way.


def round_half_up(x):
    return np.floor(x + 0.5)


def is_near_tie(steps):
    return abs(steps % 1 - 0.5) < TIE_MARGIN


def along(vector, axis, rank):
    shape = [1] * rank
    shape[axis] = -1
    return vector.values.reshape(shape)


def other_axes(axis, rank):
    return tuple(a for a in range(rank) if a != axis % rank)


def fake_quant(x, lo, hi, num_bits, narrow_range, symmetric):
    """Gives the result, and x in steps before rounding."""
    q0, q1 = int(narrow_range), 2**num_bits - 1
    if symmetric:
        hi = np.maximum(-lo, hi)
        lo = -hi
    step = (hi - lo) / (q1 - q0)
    zero = round_half_up(np.clip(q0 - lo / (hi - lo) * (q1 - q0), q0, q1))
    least, most = (q0 - zero) * step, (q1 - zero) * step
    steps = (np.clip(x, least, most) - least) / step
    return round_half_up(steps) * step + least, steps


def check_fake_quant(g, dtype, shape, lo, hi, axis, attributes):
    ranges = along(lo, axis, len(shape)), along(hi, axis, len(shape))
    for settings in [(8, False, False), (4, True, False), (8, False, True), (2, True, True)]:
        values = g.draw(dtype, shape)
        values.flat[:3] = np.inf, -np.inf, np.nan
        x = g.input(
            dtype, np.where(is_near_tie(fake_quant(values, *ranges, *settings)[1]), 0, values)
        )
        named = dict(zip(["num_bits", "narrow_range", "symmetric"], settings, strict=True))
        y = fake_quant(x.values, *ranges, *settings)[0]
        g.check([x, lo, hi], y, named | attributes, ulps=ULPS, scale=4)


@case("fake_quant_per_layer")
def fake_quant_per_layer(g):
    for dtype in FLOATS:
        for lo, hi in [(-1.3, 2.9), (0.5, 3), (-3, -0.25)]:
            check_fake_quant(g, dtype, (3, 67), g.input(dtype, [lo]), g.input(dtype, [hi]), 0, {})
        # With steps of 1/4 the ties are exact, and all go up.
        x = g.input(dtype, [-0.375, -0.125, 0.125, 0.375, 9])
        g.check([x, -1, 2.75], [-0.25, 0, 0.25, 0.5, 2.75], {"num_bits": 4}, signed_zeros=False)


# The shape, the attribute and the axis that it means. The last is the dense-weight rule.
CHANNELS = [((3, 5, 7, 3), 1, 1), ((5, 19), 0, 0), ((7, 3, 5), -1, -1), ((1, 5, 19, 1), 0, 1)]


@case("fake_quant_perchannel")
def fake_quant_perchannel(g):
    for dtype, (shape, stated, axis) in itertools.product(FLOATS, CHANNELS):
        lo, hi = g.input(dtype, [-1.3, 0.5, -3, 0, -0.1]), g.input(dtype, [2.9, 3, -0.25, 1, 3.3])
        check_fake_quant(g, dtype, shape, lo, hi, axis, {"channel_axis": stated})


@case("minmax_update_perlayer", "minmax_update_perchannel")
def minmax_update(g):
    per_layer = g.op.endswith("layer")
    for dtype, (shape, stated, axis) in itertools.product(FLOATS, CHANNELS):
        count, axes = (1, None) if per_layer else (5, other_axes(axis, len(shape)))
        lo, hi = g.random(dtype, count), g.random(dtype, count)
        for ema, bounds in [(False, (-4, 4)), (False, (1, 4)), (True, (-4, -1))]:
            x, d = g.random(dtype, shape, *bounds), 0.9 if ema else 0
            low = np.minimum(0, d * lo.values + (1 - d) * x.values.min(axes))
            high = np.maximum(0, d * hi.values + (1 - d) * x.values.max(axes))
            attributes = {
                "ema": ema,
                "ema_decay": 0.9,
                "channel_axis": None if per_layer else stated,
            }
            g.check([x, lo, hi], (low, high), attributes, ulps=ULPS, scale=4)


@case("fake_learned_scale_quant_perlayer")
def learned_scale(g):
    for dtype, neg_trunc in itertools.product(FLOATS, [False, True]):
        alpha, top = g.input(dtype, [2.7]), g.input(dtype, [127])
        values = convert([np.inf, -np.inf, np.nan, *g.draw(dtype, 131)], dtype)
        x = g.input(dtype, np.where(is_near_tie(values / alpha.values * 127), 0, values))
        steps = np.clip(x.values / alpha.values, 0 if neg_trunc else -1, 1) * 127
        y = round_half_up(steps) / 127 * alpha.values
        g.check([x, alpha, top], y, {"neg_trunc": neg_trunc}, ulps=ULPS)
    g.check(
        [g.input("f32", [-0.75, -0.25, 0.25, 0.75]), 2, 4], [-0.5, 0, 0.5, 1], signed_zeros=False
    )


@case("fake_learned_scale_quant_perchannel_grad_d_reduce")
def learned_scale_grad(g):
    for dtype, (shape, axis, _) in itertools.product(FLOATS, CHANNELS):
        x, axes = g.random(dtype, shape), other_axes(axis, len(shape))
        scale = abs(x.values).sum(axes)
        g.check([x], x.values.sum(axes), {"channel_axis": axis}, ulps=ULPS, scale=scale)


@case("correction_mul", "correction_mul_grad")
def correction_mul(g):
    for dtype, (shape, axis, _) in itertools.product(FLOATS, CHANNELS[:3]):
        dout, x = g.random(dtype, shape), g.random(dtype, shape)
        stds = [g.random(dtype, 5, 0.1, 3) for _ in range(2)]
        batch, running = (along(std, axis, len(shape)) for std in stds)
        if g.op == "correction_mul":
            g.check([x, *stds], x.values * (batch / running), {"channel": axis}, ulps=ULPS)
        else:
            y = dout.values * (batch / running), dout.values * x.values / running
            g.check([dout, x, *stds], y, {"channel": axis}, ulps=ULPS)


@case("batchnorm_fold2")
def batchnorm_fold2(g):
    for dtype, shape in itertools.product(FLOATS, [(3, 5, 7, 3), (2, 19, 1, 1)]):
        x, vectors = g.random(dtype, shape), [g.random(dtype, shape[1], 0.1, 3) for _ in range(5)]
        beta, gamma, batch_std, batch_mean, running_std = (along(v, 1, 4) for v in vectors)
        terms = x.values * (running_std / batch_std), beta, -batch_mean / batch_std * gamma
        g.check([x, *vectors], sum(terms), ulps=ULPS, scale=sum(map(abs, terms)))


@case("batchnorm_fold_grad")
def batchnorm_fold_grad(g):
    for dtype, statistics in [*zip(FLOATS, FLOATS, strict=True), ("f16", "f32")]:
        for shape in [(3, 5, 7, 3), (2, 19, 3), (7, 5)]:
            x = g.random(dtype, shape)
            vectors = [g.random(statistics, shape[1], 0.1, 3) for _ in range(4)]
            d_mean, d_std, mean, std = (along(v, 1, len(shape)) for v in vectors)
            count = x.values.size / shape[1]
            terms = (x.values - mean) * d_std / std / count, d_mean / count
            attributes = {"epsilon": 0.5, "is_training": False, "freeze_bn": 3}
            operands, scale = [*vectors[:2], x, *vectors[2:]], sum(map(abs, terms))
            g.check(operands, sum(terms), attributes, dtype, ulps=ULPS, scale=scale)

import numpy as np
from graph import case

# Of 1, for sums of a few dozen terms below 1 whose weights come from an exponential.
ATTENTION_ULPS = 32
# For central differences in f64, which then err by about 1e-10.
STEP = 1e-5


def scores(q, k, bias, keeps, cap):
    products = q @ np.repeat(k, 2, axis=0).swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    return np.where(keeps, (cap * np.tanh(products / cap) if cap else products) + bias, -np.inf)


def attend(q, k, v, bias, keeps, cap, dropout):
    weights = np.exp(scores(q, k, bias, keeps, cap))
    weights = np.nan_to_num(weights / weights.sum(-1, keepdims=True))
    return (weights * dropout) @ np.repeat(v, 2, axis=0)


def gradient(loss, x):
    found = np.empty_like(x)
    for index in np.ndindex(x.shape):
        middle, losses = x[index], []
        for step in (STEP, -STEP):
            x[index] = middle + step
            losses.append(loss())
        x[index], found[index] = middle, (losses[0] - losses[1]) / (2 * STEP)
    return found


def check_attention(g, queries, is_causal, cap):
    keys = 20
    shapes = ((4, queries, 3), (2, keys, 3), (2, keys, 5), (4, 1, keys), (4, queries, 5))
    q, k, v, bias, dy = tensors = [g.random("f32", shape, -1, 1) for shape in shapes]
    *values, of_result = (x.values.astype(np.float64) for x in tensors)
    keeps = g.rng.random((queries, keys)) < 0.7
    keeps[1] = False
    dropout = g.input("f32", (g.rng.random((4, queries, keys)) < 0.8) * 1.25)
    settings = {"mask": g.input("bool", keeps), "bias": bias, "causal": is_causal, "softcap": cap}
    if is_causal:
        keeps = np.tril(keeps)
    tolerance = {"ulps": ATTENTION_ULPS, "scale": 1}

    def result():
        return attend(*values, keeps, cap, dropout.values)

    if g.op == "attention_log_sum_exp":
        sums = np.exp(scores(*values[:2], values[3], keeps, cap)).sum(-1)
        g.check([q, k], np.log(np.where(sums == 0, 1, sums)), settings, **tolerance)
    elif g.op == "attention":
        g.check([q, k, v], result(), settings | {"dropout": dropout}, **tolerance)
    else:
        wanted = tuple(gradient(lambda: (result() * of_result).sum(), x) for x in values)
        g.check([q, k, v, dy], wanted, settings | {"dropout": dropout}, **tolerance)


@case("attention", "attention_log_sum_exp", "attention_grad")
def attention(g):
    check_attention(g, queries=18, is_causal=True, cap=0)
    check_attention(g, queries=2, is_causal=False, cap=0.5)

"""Seeded random graphs, each written twice: with opkiln's operators and with PyTorch's."""

import random

import torch
import torch.nn.functional as F  # noqa: N812

from opkiln import ops

STEPS = []


def step(function):
    """It takes a generator and a shape, and returns two functions of a value and a second one."""
    STEPS.append(function)
    return function


def unit(x):
    return x / (1 + x * x)


def same(name, prepare=lambda x: x):
    return lambda x, _: getattr(ops, name)(prepare(x)), lambda x, _: getattr(torch, name)(
        prepare(x)
    )


@step
def unary(r, _shape):
    if r.random() < 0.3:
        return same(
            r.choice(["log", "log1p", "sqrt", "rsqrt", "reciprocal"]), lambda x: x * x + 0.5
        )
    if r.random() < 0.3:
        return same(r.choice(["acos", "tan", "exp", "exp2", "expm1"]), unit)
    return same(r.choice(["neg", "abs", "tanh", "sin", "cos", "erf", "sigmoid", "relu", "square"]))


@step
def activation(r, _shape):
    return r.choice(
        [
            (lambda x, _: ops.gelu(x), lambda x, _: F.gelu(x)),
            (lambda x, _: ops.gelu(x, "tanh"), lambda x, _: F.gelu(x, approximate="tanh")),
            (lambda x, _: ops.silu(x), lambda x, _: F.silu(x)),
            (lambda x, _: ops.clip(x, -0.37, 0.61), lambda x, _: x.clamp(-0.37, 0.61)),
            (lambda x, y: ops.floor(y + 0.123) * x, lambda x, y: (y + 0.123).floor() * x),
            (lambda x, y: ops.stop_gradient(y) * x, lambda x, y: y.detach() * x),
            (lambda x, _: ops.barrier(x), lambda x, _: x),
        ]
    )


@step
def binary(r, _shape):
    if r.random() < 0.5:
        formula = r.choice(
            [
                lambda x, y: x + y,
                lambda x, y: x - 2 * y,
                lambda x, y: x * y,
                lambda x, y: x / (y * y + 1),
                lambda x, y: (unit(x) + 1) ** unit(y),
                lambda x, y: unit(x) ** 3 + y,
                lambda x, y: (x + 0.123) % (y * y + 0.7),
            ]
        )
        return formula, formula
    name = r.choice(["maximum", "minimum", "where"])
    if name == "where":
        return lambda x, y: ops.where(x > 0.1, x, y), lambda x, y: torch.where(x > 0.1, x, y)
    return getattr(ops, name), getattr(torch, name)


@step
def reduction(r, shape):
    axis, keep = r.randrange(len(shape)), r.random() < 0.6 or len(shape) == 1
    ours, theirs = r.choice(
        [
            (ops.reduce_sum, torch.sum),
            (ops.reduce_mean, torch.mean),
            (ops.reduce_max, torch.amax),
            (ops.reduce_min, torch.amin),
            (ops.logsumexp, torch.logsumexp),
            (lambda x, *a: ops.reduce_prod(unit(x), *a), lambda x, *a: unit(x).prod(*a)),
            (
                lambda x, a, k: ops.var(x, a, 0, k),
                lambda x, a, k: x.var(a, correction=0, keepdim=k),
            ),
        ]
    )
    if keep and r.random() < 0.5:
        return lambda x, y: ours(x, axis, keep) * y, lambda x, y: theirs(x, axis, keep) * y
    return lambda x, _: ours(x, axis, keep), lambda x, _: theirs(x, axis, keep)


@step
def along_an_axis(r, shape):
    axis, name = r.randrange(len(shape)), r.choice(["softmax", "log_softmax", "cumsum", "cumprod"])
    return (
        lambda x, _: getattr(ops, name)(unit(x), axis),
        lambda x, _: getattr(torch, name)(unit(x), axis),
    )


@step
def norm(r, shape):
    name = r.choice(["layer_norm", "rms_norm"])
    return (
        lambda x, y: getattr(ops, name)(x, y, epsilon=0.1),
        lambda x, y: getattr(F, name)(x, shape[-1:], eps=0.1) * y,
    )


@step
def view(r, shape):
    order = r.sample(range(len(shape)), len(shape))
    return r.choice(
        [
            (lambda x, _: ops.transpose(x, order), lambda x, _: x.permute(order)),
            (lambda x, _: ops.reshape(x, [shape[-1], -1]), lambda x, _: x.reshape(shape[-1], -1)),
            (lambda x, _: ops.flip(x, order[:1]), lambda x, _: x.flip(order[:1])),
            (lambda x, _: ops.broadcast(x, [2, *shape]), lambda x, _: x.expand(2, *shape)),
        ]
    )


@step
def window(r, shape):
    axis = r.randrange(len(shape))
    start, stride, size = r.randrange(shape[axis]), r.randint(1, 3), r.randint(1, shape[axis])
    before = [slice(None)] * axis
    return r.choice(
        [
            (lambda x, _: x[(*before, slice(start, None, stride))],) * 2,
            (
                lambda x, _: x[(*before, slice(start, None, -stride))],
                lambda x, _: x.index_select(axis, torch.arange(start, -1, -stride)),
            ),
            (
                lambda x, _: ops.pad(x, [1], [2], [-1], 0.5),
                lambda x, _: F.pad(x, [1, 2], value=0.5),
            ),
            (
                lambda x, _: ops.unfold(x, axis, length=size, step=stride),
                lambda x, _: x.unfold(axis, size, stride).movedim(-1, axis + 1),
            ),
            (
                lambda x, y: ops.concat(x, x * y, -x, axis=axis),
                lambda x, y: torch.cat([x, x * y, -x], axis),
            ),
        ]
    )


@step
def gather(r, shape):
    axis = r.randrange(len(shape))
    picked = [r.randrange(shape[axis]) for _ in range(r.randint(1, 4))]
    if r.random() < 0.5:
        return (
            lambda x, _: ops.gather(x, picked, axis),
            lambda x, _: x.index_select(axis, torch.tensor(picked)),
        )
    indices = random_indices(r, [*shape[:axis], len(picked), *shape[axis + 1 :]], shape[axis])
    return (
        lambda x, _: ops.take_along_axis(x, indices.tolist(), axis),
        lambda x, _: x.gather(axis, indices),
    )


def random_indices(r, shape, count):
    return torch.randint(count, shape, generator=torch.Generator().manual_seed(r.randrange(1000)))


@step
def scatter(r, shape):
    axis = r.randrange(len(shape))
    along = [n if i == axis else 1 for i, n in enumerate(shape)]
    has_own_indices = r.random() < 0.5
    indices = random_indices(r, shape if has_own_indices else along, shape[axis])
    listed = (indices if has_own_indices else indices.flatten()).tolist()
    name = r.choice(["sum", "prod", "max", "min", "assign"])

    def theirs(x, y):
        updates = unit(x * y + 0.3)
        if name != "assign":
            how = {"max": "amax", "min": "amin"}.get(name, name)
            return x.scatter_reduce(axis, indices.expand(shape), updates, how)
        for pair in zip(indices.expand(shape).split(1, axis), updates.split(1, axis), strict=True):
            x = x.scatter(axis, *pair)  # One at a time, since PyTorch picks no winner among them.
        return x

    return lambda x, y: getattr(ops, f"scatter_{name}")(x, listed, unit(x * y + 0.3), axis), theirs


@step
def product(r, shape):
    if len(shape) < 2:
        return (lambda x, y: x * (x @ (x * y)),) * 2
    if r.random() < 0.5:
        return (lambda x, y: unit(x) @ unit(x * y).mT,) * 2
    causal = r.random() < 0.5
    return (
        lambda x, y: ops.attention(x, x * y, unit(x), causal=causal),
        lambda x, y: F.scaled_dot_product_attention(x, x * y, unit(x), is_causal=causal),
    )


@step
def convolution(r, shape):
    if len(shape) != 3:
        return unary(r, shape)
    stride, padding = r.randint(1, 2), r.randint(0, 1)
    if r.random() < 0.5:
        return (
            lambda x, y: ops.conv(unit(x), unit(x * y)[..., :2], stride, padding),
            lambda x, y: F.conv1d(unit(x), unit(x * y)[..., :2], None, stride, padding),
        )
    return (
        lambda x, y: ops.conv_transpose(unit(x), unit(x * y).swapaxes(0, 1), stride),
        lambda x, y: F.conv_transpose1d(unit(x), unit(x * y).swapaxes(0, 1), None, stride),
    )


def random_graph(seed):
    """Returns inputs in f64, a function for opkiln to trace, and the same one for PyTorch."""
    r, generator = random.Random(seed), torch.Generator().manual_seed(seed)

    def new_input(shape):
        inputs.append(torch.randn(shape, dtype=torch.float64, generator=generator))
        values.append(inputs[-1])
        program.append(None)
        return len(values) - 1

    inputs, values, program = [], [], []
    current = new_input([r.choice([1, 2, 3, 5, 8, 17]) for _ in range(r.randint(1, 3))])
    for _ in range(r.randint(2, 8)):
        shape = list(values[current].shape)
        if len(shape) > 4 or values[current].numel() > 3000:
            break
        alike = [i for i, value in enumerate(values) if list(value.shape) == shape]
        stretched = [r.choice([n, 1]) for n in shape[r.randint(0, len(shape)) :]]
        other = r.choice(alike) if r.random() < 0.5 else new_input(stretched)
        pair = r.choice(STEPS)(r, shape)
        values.append(pair[1](values[current], values[other]))
        program.append((pair, current, other))
        current = len(values) - 1
    outputs = sorted({current, r.randrange(len(values))})

    def function(side):
        def call(*arguments):
            given, made = iter(arguments), []
            for entry in program:
                made.append(
                    entry[0][side](made[entry[1]], made[entry[2]]) if entry else next(given)
                )
            return [made[i] for i in outputs]

        return call

    return inputs, function(0), function(1)

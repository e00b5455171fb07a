import itertools

import numpy as np
from dtypes import ALL, FLOATS, INTEGERS, NUMBERS
from graph import case

COMBINERS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "assign": lambda _, update: update,
}
AXIS_SCATTERS = {
    "scatter": list(COMBINERS),
    "inplace_index_add": ["add"],
    "scatter_sum": ["add"],
    "scatter_prod": ["mul"],
    "scatter_min": ["min"],
    "scatter_max": ["max"],
    "scatter_assign": ["assign"],
}


def with_index_types(dtypes):
    return zip(dtypes, itertools.cycle(INTEGERS))


def summands(g, dtype, shape):
    """Floats whose sums and short products are exact in any order."""
    if dtype in FLOATS:
        return g.input(dtype, g.rng.integers(-4, 5, shape) / 2)
    return g.random(dtype, shape)


def scattered(base, places, updates, combine):
    """Applies `updates[source]` to `base[target]` for each place in turn."""
    out = base.astype(np.int8 if base.dtype == bool else base.dtype)
    for target, source in places:
        out[target] = COMBINERS[combine](out[target], updates.astype(out.dtype)[source])
    return out


@case("gather")
def gather(g):
    for dtype, index in with_index_types(ALL):
        x = g.edges(dtype, (5, 7, 19))
        for axis, shape in [(0, (2, 3)), (1, ()), (-1, (37,))]:
            i = g.indices(shape, x.values.shape[axis], index)
            g.check([x, i], np.take(x.values, i.values.astype(int), axis), {"axis": axis})


@case("take_along_axis")
def take_along_axis(g):
    for dtype, index in with_index_types(ALL):
        x = g.edges(dtype, (5, 7, 19))
        for axis, shape in [(1, (5, 3, 19)), (-1, (5, 1, 2))]:
            i = g.indices(shape, x.values.shape[axis], index)
            g.check(
                [x, i], np.take_along_axis(x.values, i.values.astype(int), axis), {"axis": axis}
            )


def index_vectors(g, shape, extents, dtype):
    return g.input(dtype, np.stack([g.rng.integers(0, extent, shape) for extent in extents], -1))


@case("gather_nd")
def gather_nd(g):
    for dtype, index in with_index_types(ALL):
        x = g.edges(dtype, (5, 7, 19))
        for depth, shape in [(1, (3,)), (2, ()), (3, (2, 11))]:
            i = index_vectors(g, shape, x.values.shape[:depth], index)
            g.check([x, i], x.values[tuple(np.moveaxis(i.values, -1, 0))])


@case(*AXIS_SCATTERS)
def scatter(g):
    for dtype, index in with_index_types(NUMBERS if g.op.startswith("scatter_") else ALL):
        for axis, shape, picks in [(0, (5, 19), (7,)), (1, (3, 4, 5), (2, 3)), (1, (3, 9), (6,))]:
            base, i = summands(g, dtype, shape), g.indices(picks, shape[axis], index)
            updates = summands(g, dtype, shape[:axis] + picks + shape[axis + 1 :])
            outer = (slice(None),) * axis
            places = [((*outer, i.values[p]), (*outer, *p)) for p in np.ndindex(picks)]
            for combine in AXIS_SCATTERS[g.op]:
                y = scattered(base.values, places, updates.values, combine)
                attributes = {"axis": axis, "combine": combine if g.op == "scatter" else None}
                g.check([base, i, updates], y, attributes, signed_zeros=False)
        if g.op.startswith("scatter_"):
            base, updates = summands(g, dtype, (3, 4, 5)), summands(g, dtype, (3, 6, 5))
            i = g.indices((3, 6, 5), 4, index)
            places = [((a, i.values[a, b, c], c), (a, b, c)) for a, b, c in np.ndindex(3, 6, 5)]
            y = scattered(base.values, places, updates.values, *AXIS_SCATTERS[g.op])
            g.check([base, i, updates], y, {"axis": 1}, signed_zeros=False)


@case("scatter_nd")
def scatter_nd(g):
    shape = (3, 2, 19)
    for dtype, index in with_index_types(ALL):
        for depth, picks, combiners in [
            (2, (2, 4), COMBINERS),
            (1, (5,), [None]),
            (3, (37,), [None]),
        ]:
            base, i = summands(g, dtype, shape), index_vectors(g, picks, shape[:depth], index)
            updates = summands(g, dtype, picks + shape[depth:])
            places = [(tuple(i.values[p]), p) for p in np.ndindex(picks)]
            for combine in combiners:
                y = scattered(base.values, places, updates.values, combine or "add")
                g.check([base, i, updates], y, {"combine": combine}, signed_zeros=False)


@case("segment_sum")
def segment_sum(g):
    for dtype, index in with_index_types(NUMBERS):
        x = summands(g, dtype, (11, 3, 19))
        for rank in [1, 2, 3]:
            ids = g.indices(x.values.shape[:rank], 5, index)
            y = np.zeros((6, *x.values.shape[rank:]), x.values.dtype)
            np.add.at(y, ids.values.astype(int), x.values)
            g.check([x, ids], y, {"num_segments": 6}, signed_zeros=False)


@case("segment_max_d")
def segment_max(g):
    ids = np.array([1, 1, 1, 2, 5, 5, 6])
    for dtype in NUMBERS:
        for x in [g.edges(dtype, (7, 3, 19)), g.random(dtype, (7,), -9, -1)]:
            y = np.zeros_like(x.values)
            for segment in set(ids):
                y[segment] = x.values[ids == segment].max(0)
            g.check([x], y, {"segment_ids": ids.tolist()}, signed_zeros=False)

import numpy as np
from dtypes import ALL, INTEGERS, NUMBERS, limits
from graph import case


@case("broadcast")
def broadcast(g):
    for dtype in ALL:
        for shape in [(), (5, 1), (3, 1, 19)]:
            x = g.edges(dtype, shape)
            g.check([x], np.broadcast_to(x.values, (3, 5, 19)), {"shape": (3, 5, 19)})


@case("reshape")
def reshape(g):
    for dtype in ALL:
        x = g.edges(dtype, (3, 5, 14))
        for shape in [(7, -1), (1, 2, 1, 3, 1, 5, 7, 1)]:
            g.check([x], x.values.reshape(shape), {"shape": shape})


@case("transpose")
def transpose(g):
    for dtype in ALL:
        for shape, axes in [((37, 19), None), ((3, 5, 2, 17), (2, -1, 0, 1))]:
            x = g.edges(dtype, shape)
            g.check([x], np.transpose(x.values, axes), {"axes": axes})


@case("size")
def size(g):
    g.input("f32", np.zeros((7, 5)), declared="[n, m]")
    for length, value in [("n", 7), ("3 * n * m", 105), (12, 12)]:
        g.check([], value, {"length": length}, dtype="i64")


@case("iota")
def iota(g):
    shape = (3, 7, 19)
    for dtype in NUMBERS:
        g.check([], np.arange(399).reshape(shape), {"shape": shape, "dtype": dtype}, dtype)
        g.check([], np.indices(shape)[1], {"shape": shape, "dtype": dtype, "axis": -2}, dtype)


@case("fill", "fill_v2_d")
def fill(g):
    g.check([], np.full((3, 67), 0.1), {"shape": (3, 67), "value": 0.1}, "f32")
    for dtype in ALL:
        for shape, value in zip([(5, 7), (1,)], limits(dtype), strict=True):
            g.check(
                [], np.full(shape, value), {"shape": shape, "value": value, "dtype": dtype}, dtype
            )


@case("concat")
def concat(g):
    for dtype in ALL:
        for axis, shapes in [
            (-1, [(3, 5), (3, 1), (3, 0), (3, 37)]),
            (0, [(2, 19), (5, 19)]),
            (1, [(2, k, 3) for k in [1, 4, 2, 1, 3]]),
        ]:
            xs = [g.edges(dtype, shape) for shape in shapes]
            g.check(xs, np.concatenate([x.values for x in xs], axis), {"axis": axis})


@case("split")
def split(g):
    for dtype in ALL:
        x = g.edges(dtype, (6, 39))
        g.check([x], tuple(np.split(x.values, 3, -1)), {"count": 3, "axis": -1})
        g.check([x], tuple(np.split(x.values, [1, 1])), {"sizes": (1, 0, 5)})


@case("tile")
def tile(g):
    for dtype in ALL:
        x = g.edges(dtype, (2, 3, 7))
        g.check([x], np.tile(x.values, (1, 3, 1)), {"tiles": 3})
        g.check([x], np.tile(x.values, (1, 1, 5)), {"tiles": 5, "axis": -1})
        g.check([x], x.values, {"tiles": 1, "axis": 0})
    x = g.edges("f32", (2, 1, 2, 3, 1, 2, 1, 3))
    g.check([x], np.concatenate([x.values] * 2, 3), {"tiles": 2, "axis": 3})


@case("slice")
def slices(g):
    for dtype in ALL:
        x = g.edges(dtype, (7, 41))
        g.check([x], x.values[1:-2], {"starts": [1], "ends": [-2]})
        attributes = {"starts": (-1, 2), "ends": (-99, 99), "steps": (-2, 3)}
        g.check([x], x.values[::-2, 2::3], attributes)
        g.check([x], x.values[:, 9:4], {"starts": [9], "ends": [4], "axes": [-1]})


@case("window")
def window(g):
    for dtype in ALL:
        x = g.edges(dtype, (3, 19))
        padded = np.pad(x.values, [(0, 0), (50, 50)])
        for start, length, step in [(-3, 37, 1), (22, 9, -3)]:
            y = padded[:, 50 + start + step * np.arange(length)]
            g.check([x], y, {"axis": 1, "start": start, "length": length, "step": step})


@case("narrow")
def narrow(g):
    for dtype in ALL:
        x = g.edges(dtype, (3, 19))
        g.check([x], x.values[:, 2:19:4], {"axis": 1, "start": 2, "length": 5, "step": 4})


@case("unfold")
def unfold(g):
    for dtype in ALL:
        x = g.edges(dtype, (3, 19))
        runs = np.lib.stride_tricks.sliding_window_view(x.values, 5, axis=1)
        g.check([x], runs[:, ::3], {"axis": 1, "length": 5, "step": 3})


@case("flip")
def flip(g):
    for dtype in ALL:
        x = g.edges(dtype, (3, 5, 19))
        for axes in [None, (1,)]:
            g.check([x], np.flip(x.values, axes), {"axes": axes})


@case("pad")
def pad(g):
    for dtype in ALL:
        x = g.edges(dtype, (5, 19))
        for mode in ["constant", "edge", "reflect"]:
            y = np.pad(x.values, [(1, 4), (18, 2)], mode)
            g.check([x], y, {"before": (1, 18), "after": (4, 2), "mode": mode})
        y = np.pad(x.values[:, 2:], [(0, 0), (0, 3)], constant_values=1)
        g.check([x], y, {"before": [-2], "after": [3], "axes": [-1], "value": 1})


@case("triu", "tril")
def triangles(g):
    formula = getattr(np, g.op)
    for dtype in ALL:
        x = g.edges(dtype, (2, 7, 19))
        g.check([x], formula(x.values))
        g.check([x, -2], formula(x.values, -2))
        g.check([x, g.input("i32", [3])], formula(x.values, 3))
    x = g.edges("f32", (2, 1, 3, 9, 5))
    for dtype in INTEGERS:
        for d in limits(dtype):
            g.check([x, g.input(dtype, d)], formula(x.values, min(max(d, -99), 99)))


@case("one_hot")
def one_hot(g):
    for dtype in INTEGERS:
        for x, classes in [(g.indices((3, 2, 5), 19, dtype), 19), (g.edges(dtype), 300)]:
            y = x.values.astype(object)[..., None] == np.arange(classes)
            g.check([x], y, {"num_classes": classes}, "i64")
    g.check(
        [g.input("i32", [2, 0])], [[0, 0, 1], [1, 0, 0]], {"num_classes": 3, "dtype": "f16"}, "f16"
    )

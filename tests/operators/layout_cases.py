"""Layouts, each stated as the place where a logical element is stored; and custom operators."""

from pathlib import Path

import numpy as np
from dtypes import ALL, FLOATS, storage
from graph import case

# Logical shapes that leave padding, and one that leaves none.
SHAPES = {
    "NCHW": [(2, 5, 3, 7)],
    "NHWC": [(2, 5, 3, 7)],
    "HWCN": [(2, 5, 3, 7)],
    "NDHWC": [(2, 5, 4, 3, 7)],
    "NC1HWC0": [(2, 35, 3, 5), (1, 32, 2, 1)],
    "NDC1HWC0": [(2, 35, 2, 3, 5), (1, 3, 3, 1, 2)],
    "FRACTAL_Z": [(19, 35, 2, 3), (16, 32, 1, 1)],
    "FRACTAL_Z_C04": [(19, 3, 3, 3), (5, 4, 2, 2)],
    "FRACTAL_NZ": [(2, 19, 35), (37,), (32, 64)],
}


def blocks(extent, size):
    return -(-extent // size)


def placement(shape, layout, c0):
    """The stored shape, and the stored index of each logical element."""
    if layout == "FRACTAL_NZ":
        *outer, rows, columns = shape if len(shape) > 1 else (1, *shape)
        *batch, i, j = (v.reshape(shape) for v in np.indices((*outer, rows, columns)))
        stored = (*outer, blocks(columns, c0), blocks(rows, 16), 16, c0)
        return stored, (*batch, j // c0, i // 16, i % 16, j % c0)
    if len(shape) == 1:
        c = np.arange(shape[0])
        return (1, blocks(shape[0], c0), 1, 1, c0), (0, c // c0, 0, 0, c % c0)
    letters = "NCDHW" if len(shape) == 5 else "NCHW"
    size = dict(zip(letters, shape, strict=True))
    index = dict(zip(letters, np.indices(shape), strict=True))
    n, c, h, w = (index[letter] for letter in "NCHW")
    if layout == "FRACTAL_Z":
        stored = (blocks(size["C"], c0) * size["H"] * size["W"], blocks(size["N"], 16), 16, c0)
        return stored, (((c // c0) * size["H"] + h) * size["W"] + w, n // 16, n % 16, c % c0)
    if layout == "FRACTAL_Z_C04":
        k = 4 * (h * size["W"] + w) + c
        stored = (blocks(4 * size["H"] * size["W"], 16), blocks(size["N"], 16), 16, 16)
        return stored, (k // 16, n // 16, n % 16, k % 16)
    # The other names spell out their axes.
    size |= {"1": blocks(size["C"], c0), "0": c0}
    index |= {"1": c // c0, "0": c % c0}
    order = layout.replace("C1", "1").replace("C0", "0")
    return tuple(size[axis] for axis in order), tuple(index[axis] for axis in order)


def packed(values, dtype, layout, padding=0):
    shape, index = placement(values.shape, layout, 32 if storage(dtype).itemsize == 1 else 16)
    stored = np.full(shape, padding, values.dtype)
    stored[index] = values
    return stored


def poisoned(values, dtype, layout):
    """Packed with padding that would show in any result that it reached."""
    return packed(values, dtype, layout, np.nan if dtype in FLOATS else 99)


def stored_input(g, dtype, values, layout):
    return g.input(dtype, poisoned(values, dtype, layout), f"{list(values.shape)} as {layout}")


def fitting(dtypes, layout):
    return [d for d in dtypes if layout != "FRACTAL_Z_C04" or storage(d).itemsize > 1]


def small_numbers(g, dtype, shape):
    """Their sums and products are exact."""
    return g.rng.integers(1, 9, shape).astype(np.float64 if dtype in FLOATS else storage(dtype))


@case("pack", "unpack")
def conversions(g):
    for layout, shapes in SHAPES.items():
        for dtype in fitting(ALL, layout):
            values = g.draw(dtype, shapes[0])
            if g.op == "pack":
                g.check([g.input(dtype, values), layout], packed(values, dtype, layout))
            else:
                x = g.input(dtype, poisoned(values, dtype, layout))
                g.check([x, layout], values, {"shape": values.shape})


@case("hwcn_2_fractal_z_c04")
def hwcn_to_c04(g):
    for dtype in FLOATS:
        for shape in [(3, 3, 3, 19), (1, 1, 1, 1), (7, 2, 4, 32)]:
            x = g.edges(dtype, shape)
            g.check([x], packed(np.einsum("hwcn->nchw", x.values), dtype, "FRACTAL_Z_C04"))


@case("ndhwc_2_ndc1hwc0")
def ndhwc_to_blocks(g):
    for dtype in FLOATS:
        for shape in [(2, 3, 3, 5, 19), (1, 1, 2, 1, 32)]:
            x = g.edges(dtype, shape)
            y = packed(np.einsum("ndhwc->ncdhw", x.values), dtype, "NDC1HWC0")
            g.check([x], y)
            g.check([x], np.pad(y, [(0, 0), (1, 1)] + [(0, 0)] * 4), {"pad_depth": True})


@case(*SHAPES)
def arguments_in_a_layout(g):
    layout = g.op
    for dtype in fitting(["f16", "bf16", "f32", "i32", "i8"], layout):
        for shape in SHAPES[layout]:
            v = small_numbers(g, dtype, shape)
            x, plain = stored_input(g, dtype, v, layout), g.input(dtype, v)
            g.output(f"{x} * {plain}", dtype, v * v)
            # Arithmetic would make the padding 1.
            g.output(f"{x} / {plain} + 1", dtype, packed(v // v + 1, dtype, layout), layout)
            g.output(f"reduce_min({x})", dtype, v.min())
            for axis in {0, min(1, v.ndim - 1), v.ndim - 1}:
                g.output(f"reduce_sum({x} + 1, {axis})", dtype, (v + 1).sum(axis))
            g.lines.append(f"assign {x} = {x} + 1")
            g.expect(x.name, f"assigned {x}", dtype, packed(v + 1, dtype, layout))


@case("padded broadcast")
def padded_broadcast(g):
    for layout, (shape, *_) in SHAPES.items():
        stretched = [(*shape[:axis], 1, *shape[axis + 1 :]) for axis in range(len(shape))]
        for dtype in ["f16", "f32"]:
            a = small_numbers(g, dtype, shape)
            x = stored_input(g, dtype, a, layout)
            for other in [*stretched, (1,) * len(shape)]:
                b = small_numbers(g, dtype, other)
                y = packed(a - b, dtype, layout)
                g.output(f"{x} - {stored_input(g, dtype, b, layout)}", dtype, y, layout)


@case("channel vectors in NC1HWC0")
def channel_vectors(g):
    for dtype in ["f16", "f32"]:
        v, batch = small_numbers(g, dtype, (2, 19, 3, 5)), small_numbers(g, dtype, 19)
        running = 2.0 ** g.rng.integers(-2, 3, 19)
        x, b, r = (stored_input(g, dtype, values, "NC1HWC0") for values in (v, batch, running))
        y = packed(v * (batch / running)[:, None, None], dtype, "NC1HWC0")
        g.output(f"correction_mul({x}, {b}, {r})", dtype, y, "NC1HWC0")
        sums = packed(v.sum((0, 2, 3)), dtype, "NC1HWC0")
        g.output(f"reduce_sum({x}, [0, 2, 3])", dtype, sums, "NC1HWC0")


@case("CusSquare")
def shipped_custom_operator(g):
    example = (Path(__file__).parents[2] / "examples/cus_square.okg").read_text()
    g.lines.append(example[: example.index("}") + 1])
    for dtype in ["f16", "f32"]:
        for x in [g.edges(dtype), g.random(dtype, (3, 5, 67))]:
            g.check([x], x.values**2)

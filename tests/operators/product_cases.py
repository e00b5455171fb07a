import numpy as np
from dtypes import FLOATS
from graph import case

# Of the sum of the products' magnitudes.
PRODUCT_ULPS = 8


@case("contract")
def contractions(g):
    for dtype, accumulator in (("f32", "f32"), ("bf16", "f32"), ("f16", "f64"), ("i8", "i32")):
        a, b = g.random(dtype, (2, 19, 37), -4, 4), g.random(dtype, (2, 37, 21), -4, 4)
        wide = np.float64 if dtype in FLOATS else np.int64
        x, y = a.values.astype(wide), b.values.astype(wide)
        tolerance = {"ulps": PRODUCT_ULPS, "scale": abs(x) @ abs(y)}
        g.check([a, b], x @ y, {"dtype": accumulator}, dtype=accumulator, **tolerance)


@case("matmul")
def matrix_products(g):
    for dtype in (*FLOATS, "u8"):
        for left, right, swaps_left, swaps_right in (
            ((3, 5, 70), (9, 70), False, True),
            ((2, 1, 11, 18), (3, 11, 4), True, False),
            ((33,), (2, 33, 6), False, False),
            ((40, 7), (7,), False, False),
        ):
            a, b = g.random(dtype, left, 0, 4), g.random(dtype, right, 0, 4)
            wide = np.float64 if dtype in FLOATS else np.int64
            x, y = a.values.astype(wide), b.values.astype(wide)
            product = (x.swapaxes(-1, -2) if swaps_left else x) @ (y.T if swaps_right else y)
            flags = {"transpose_a": swaps_left, "transpose_b": swaps_right}
            result = dtype if dtype in FLOATS else "i32"
            ulps = 1 if dtype in ("f16", "bf16") else PRODUCT_ULPS
            g.check([a, b], product, flags, dtype=result, ulps=ulps)

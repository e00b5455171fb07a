"""Graphs that break a rule, each with words that its error must have."""

X = "input x: f32[2, 3]; "
NLL = "x = fill([2, 3], 0); one = fill([1], 1); "
POOL = "input x: f16[1, 1, 4, 4, 16]; input m: u16[1, 1, 4, 2, 16]; "
POOLED = "output y = max_pool_grad_with_argmax(x, g, m, [1, 2, 2, 1], [1, 2, 2, 1], [1, 0, 0, 1])"
SQUARE = "operator CusSquare(x) -> y { dtypes f32 -> f32; y = x * x }; "

REFUSALS = {
    "an unknown operator": (X + "output y = softmaxx(x)", "softmaxx"),
    "mixed dtypes": (X + "input h: f16[3]; output y = subtract(x, h)", "subtract", "f32", "f16"),
    "shapes that do not broadcast": (X + "input z: f32[2]; output y = equal(x, z)", "equal", "[2]"),
    "an integer square root": ("input i: i32[2]; output y = sqrt(i)", "sqrt", "i32"),
    "an axis out of range": (X + "output y = cumsum(x, 2)", "cumsum", "2"),
    "concat of unequal extents": (
        X + "input z: f32[2, 4]; output y = concat(x, z)",
        "concat",
        "[2, 4]",
    ),
    "concat of unequal ranks": (X + "input z: f32[3]; output y = concat(x, z)", "concat", "[3]"),
    "zero tiles": (X + "output y = tile(x, 0)", "tile", "at least 1"),
    "an uneven split": (X + "output a, b = split(x, 2, axis=1)", "split", "multiple of 2"),
    "falling segment ids": (X + "output y = segment_max_d(x, [1, 0])", "segment_max_d", "[1, 0]"),
    "negative segment ids": (
        X + "output y = segment_max_d(x, [-1, 0])",
        "segment_max_d",
        "[-1, 0]",
    ),
    "too few segment ids": (X + "output y = segment_max_d(x, [0])", "segment_max_d", "2 rows"),
    "a short channel vector": (
        X + "input v: f32[2]; output y = correction_mul(x, v, v)",
        "correction_mul",
        "[3]",
    ),
    "a range per layer of two elements": (
        X + "input v: f32[2]; output y = fake_quant_per_layer(x, v, v)",
        "fake_quant_per_layer",
        "[2]",
    ),
    "a gradient of another shape": (
        X + "input d: f32[1, 3]; input v: f32[3]; output a, b = correction_mul_grad(d, x, v, v)",
        "correction_mul_grad",
        "dout",
    ),
    "boxes of three columns": (X + "output y = clip_boxes_d(x, [4, 4])", "clip_boxes_d", "[2, 4]"),
    "an empty image": (
        "input b: f16[2, 4]; output y = clip_boxes_d(b, [0, 4])",
        "clip_boxes_d",
        "positive",
    ),
    "too few anchors": (
        "input p: f16[2, 4]; input a: f16[1, 4]; output y = decode_cornerpoints_target_bg(p, a)",
        "decode_cornerpoints_target_bg",
        "anchors",
    ),
    "updates of the wrong shape": (X + "output y = scatter(x, [0], x)", "scatter", "[1, 3]"),
    "float indices": (X + "output y = gather(x, x)", "gather", "integers"),
    "index vectors longer than the rank": (
        X + "input u: f32[1]; output y = scatter_nd(x, [[0, 0, 0]], u)",
        "scatter_nd",
        "rank",
    ),
    "scatter_nd indices of rank 1": (
        X + "input u: f32; output y = scatter_nd(x, [0, 0], u)",
        "scatter_nd",
        "rank",
    ),
    "an unknown reduction": (
        NLL + "output y = nll_loss_grad(x, one, [0, 1], fill([3], 1), one, avg)",
        "nll_loss_grad",
        "mean",
    ),
    "a pooled gradient of the wrong size": (
        POOL + "input g: f16[1, 1, 3, 2, 16]; " + POOLED,
        "max_pool_grad_with_argmax",
        "[1, 1, 2, 2, 16]",
    ),
    "five channels in C04": (
        "input x: f16[1, 1, 5, 2]; output y = hwcn_2_fractal_z_c04(x)",
        "hwcn_2_fractal_z_c04",
        "at most 4",
    ),
    "a layout of another rank": (
        "input x: f16[2, 3] as NC1HWC0; output y = x",
        "NC1HWC0",
        "[N, C, H, W]",
    ),
    "a logarithm to base 3": (X + "output y = log(x, base=3)", "log", "10"),
    "a negative power of integers": ("input i: i32[2]; output y = pow(i, p=-1)", "pow", "-1"),
    "a bound stretched twice": (
        "input x: f32[2, 3, 4]; input b: f32[4]; output y = clip(x, b)",
        "clip",
        "one axis",
    ),
    "no classes": ("input i: i32[2]; output y = one_hot(i, 0)", "one_hot", "positive"),
    "a triangle of rank 1": ("input x: f32[3]; output y = triu(x)", "triu", "rank"),
    "a repeated dim": (X + "output y = var(x, [1, -1])", "var", "axis 1 twice"),
    "a dtype that a custom operator lacks": (
        SQUARE + "input i: i32[2]; output y = CusSquare(i)",
        "CusSquare",
        "i32",
        "f32",
    ),
    "an index out of range": ("output y = gather(iota([3]), iota([4]))", "out of range"),
    "a target out of range": (
        NLL + "output y = nll_loss_grad(x, one, [0, 3], fill([3], 1), one)",
        "out of range",
    ),
    "an integer division by zero": ("output y = floor_div(iota([3]), iota([3]))", "zero"),
}

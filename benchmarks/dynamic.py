"""Times a kernel with dynamic dimensions beside the kernel for the same sizes."""

import functools
import os

from eager import medians_ms

ELEMENTS = 1 << 20
LENGTHS = (3, 4, 8, 13, 40, 768, 5000)
GRAPHS = {
    "softmax": "input x: f32[{a}, {b}]; output y = softmax(x)",
    "layer norm": "input x: f32[{a}, {b}]; input w: f32[{b}]; output y = layer_norm(x, w, w)",
    "bias and GELU": "input x: f32[{a}, {b}]; input w: f32[{b}]; output y = gelu(x + w)",
    "scaled rows": "input x: f32[{a}, {b}]; input s: f32[{a}, 1]; output y = x * s",
    "row sums": "input x: f32[{a}, {b}]; output y = reduce_sum(x, 1)",
    "column sums": "input x: f32[{a}, {b}]; output y = reduce_sum(x, 0)",
    "transpose": "input x: f32[{a}, {b}]; output y = transpose(x)",
    "differences": (
        "input x: f32[{a}, {b}]; output y = narrow(x, 1, 1, {b} - 1) - narrow(x, 1, 0, {b} - 1)"
    ),
}


def measure_dynamic(words):
    import numpy as np

    import opkiln

    target = "x86-64-v3" if os.environ.get("ATEN_CPU_CAPABILITY") == "avx2" else "host"
    compile_text, found = functools.partial(opkiln.Client().compile, target=target), []
    for name, text in GRAPHS.items():
        if words and not any(word in name for word in words):
            continue
        dynamic = compile_text(text.format(a="a", b="b"))
        for length in LENGTHS:
            static = compile_text(text.format(a=ELEMENTS // length, b=length))
            inputs = [np.random.default_rng(0).random(x.shape, np.float32) for x in static.inputs]
            out = static(*inputs)
            kernels = {"static": static, "dynamic": dynamic}
            steps = {
                who: functools.partial(kernel, *inputs, out=out) for who, kernel in kernels.items()
            }
            found.append({"group": name, "length": length, "ms": medians_ms(steps, seconds=0.03)})
    return found

import itertools
import math
from typing import NamedTuple

import numpy as np
from graph import case
from product_cases import PRODUCT_ULPS


class Layer(NamedTuple):
    inputs: int
    outputs: int
    groups: int
    sizes: tuple
    taps: tuple
    strides: tuple
    padding: tuple
    padding_after: tuple
    dilations: tuple

    def room(self):
        """For each axis, the padded positions at which the filter can start, less one."""
        spans = (np.array(self.taps) - 1) * self.dilations + 1
        return np.array(self.sizes) + self.padding + self.padding_after - spans

    def results(self):
        return tuple((self.room() // self.strides + 1).tolist())

    def terms(self):
        """The indices in x, w and the result of each product, for a whole batch."""
        per_group = self.inputs // self.groups
        axes = (
            range(self.outputs),
            range(per_group),
            np.ndindex(self.results()),
            np.ndindex(self.taps),
        )
        for output, channel, position, tap in itertools.product(*axes):
            at = np.array(position) * self.strides + np.array(tap) * self.dilations - self.padding
            if ((at >= 0) & (at < self.sizes)).all():
                first = output // (self.outputs // self.groups) * per_group
                yield (..., first + channel, *at), (output, channel, *tap), (..., output, *position)


LAYERS = (
    Layer(3, 4, 1, (11,), (4,), (3,), (2,), (0,), (1,)),
    Layer(4, 6, 2, (6, 7), (3, 2), (2, 1), (1, 0), (1, 2), (1, 2)),
    Layer(2, 3, 1, (7, 8), (3, 3), (2, 2), (1, 1), (1, 1), (1, 1)),
    Layer(2, 2, 1, (6, 5), (1, 1), (2, 3), (0, 1), (0, 1), (1, 1)),
    Layer(5, 5, 5, (7, 6), (3, 3), (2, 1), (1, 2), (1, 2), (1, 2)),
    Layer(2, 4, 2, (4, 3, 5), (2, 2, 3), (2, 1, 2), (0, 1, 1), (0, 1, 1), (1, 1, 1)),
)


def total(layer, tensors, wanted):
    """The tensor at position `wanted` among x, w and the result, from the two others."""
    found = np.zeros_like(tensors[wanted])
    for indices in layer.terms():
        product = math.prod(tensors[i][indices[i]] for i in range(3) if i != wanted)
        found[indices[wanted]] += product.sum() if wanted == 1 else product
    return found


@case("conv", "conv_transpose", "conv_weight_grad")
def convolutions(g):
    wanted, given = {
        "conv": (2, (0, 1)),
        "conv_transpose": (0, (2, 1)),
        "conv_weight_grad": (1, (0, 2)),
    }[g.op]
    for layer, dtype in zip(LAYERS * 2, ["f32"] * 6 + ["f16", "bf16", "f64"] * 2, strict=True):
        shapes = (
            (2, layer.inputs, *layer.sizes),
            (layer.outputs, layer.inputs // layer.groups, *layer.taps),
            (2, layer.outputs, *layer.results()),
        )
        tensors = [g.draw(dtype, shape).astype(np.float64) for shape in shapes]
        names = ("strides", "padding", "padding_after", "dilations", "groups")
        settings = {name: getattr(layer, name) for name in names}
        if g.op == "conv_transpose":
            settings["output_padding"] = (layer.room() % layer.strides).tolist()
        if g.op == "conv_weight_grad":
            settings["kernel_size"] = layer.taps
        settings["channels_last"] = dtype != "f32"
        axis = -1 if settings["channels_last"] else 1
        operands = [g.input(dtype, np.moveaxis(tensors[i], 1, axis).copy()) for i in given]
        values, scale = (
            np.moveaxis(total(layer, [f(x) for x in tensors], wanted), 1, axis)
            for f in (np.positive, np.abs)
        )
        g.check(operands, values, settings, ulps=PRODUCT_ULPS, scale=scale)

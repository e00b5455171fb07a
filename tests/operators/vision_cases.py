"""Detection operators, and the gradients of the NLL loss and of max pooling."""

import itertools
import math

import numpy as np
from dtypes import FLOATS, NUMBERS
from graph import case


@case("clip_boxes_d")
def clip_boxes(g):
    for dtype in FLOATS:
        for boxes in [
            g.random(dtype, (37, 4), -200, 900),
            g.edges(dtype, (19, 4)),
            g.edges(dtype, (1, 4)),
        ]:
            y = np.clip(boxes.values, 0, [640, 480, 640, 480])
            g.check([boxes], y, {"img_size": (480, 640)}, signed_zeros=False)


@case("decode_cornerpoints_target_bg", "decode_cornerpoints_target_wrt_center_v1")
def decode(g):
    for dtype, rows in itertools.product(FLOATS, [1, 67]):
        anchors = g.random(dtype, (rows, 4), 0, 100)
        x1, y1, x2, y2 = anchors.values.T
        cx, cy = (x1 + x2) / 2, (y1 + y2) / 2
        origins = [cx, cy] * 2 if g.op.endswith("bg") else [cx, y1, x2, cy, cx, y2, x1, cy]
        prediction = g.random(dtype, (rows, len(origins)))
        offsets = prediction.values * np.stack([x2 - x1, y2 - y1] * (len(origins) // 2), 1)
        origins = np.stack(origins, 1)
        g.check([prediction, anchors], offsets + origins, ulps=2, scale=abs(offsets) + origins)


@case("nll_loss_grad")
def nll_loss_grad(g):
    for dtype, shape, reduction in itertools.product(
        FLOATS, [(7, 19), (5,)], ["none", "sum", None]
    ):
        rows, classes = math.prod(shape[:-1]), shape[-1]
        x, grad = g.edges(dtype, shape), g.random(dtype, rows if reduction == "none" else 1)
        target, weight = g.indices(rows, classes), g.random(dtype, classes)
        total = g.random(dtype, 1, 1, 9)
        scaled = grad.values if reduction else grad.values / total.values
        y = np.zeros((rows, classes))
        y[np.arange(rows), target.values] = -weight.values[target.values] * scaled
        g.check(
            [x, grad, target, weight, total], y.reshape(shape), {"reduction": reduction}, ulps=2
        )


def pooled_extent(extent, window, stride, pad, dilation, ceil_mode):
    rounding = math.ceil if ceil_mode else math.floor
    count = rounding((extent + 2 * pad - dilation * (window - 1) - 1) / stride) + 1
    return count - (pad > 0 and (count - 1) * stride >= extent + pad)


def pool_backward(x, grad, window, strides, pads, dilation):
    """Pools x to find each window's first maximum. Gives the mask and the gradient."""
    batch, blocks, height, width, _ = x.shape
    outputs = grad.shape[2] * grad.shape[3]
    mask = np.zeros(
        (batch, blocks, math.prod(window), (math.ceil(outputs / 16) + 1) * 16), np.uint16
    )
    dx = np.zeros(x.shape, grad.dtype)
    n, c, lane = np.indices((batch, blocks, 16))
    for word, (oh, ow) in enumerate(np.ndindex(grad.shape[2:4])):
        places = (
            np.array(list(np.ndindex(window))) * dilation + np.multiply((oh, ow), strides) - pads
        )
        taps = [
            x[:, :, h, w] if 0 <= h < height and 0 <= w < width else np.full(n.shape, -np.inf)
            for h, w in places
        ]
        best = np.argmax(taps, 0)
        np.bitwise_or.at(mask, (n, c, best, word), (1 << lane).astype(np.uint16))
        dx[n, c, places[best, 0], places[best, 1], lane] += grad[:, :, oh, ow]
    return mask.reshape(batch, blocks, -1, mask.shape[-1] // 16, 16), dx


# The window, strides, pads, dilation and ceil_mode.
POOLINGS = [
    ((3, 3), (2, 2), (1, 1), (1, 1), False),
    ((2, 3), (1, 2), (0, 1), (2, 1), True),
    ((2, 2), (3, 2), (0, 1), (1, 1), True),
]


@case("max_pool_grad_with_argmax")
def max_pool_grad(g):
    image = (7, 9)
    pairs = [
        *itertools.product(["f16", "f32", "i32"], POOLINGS),
        *zip(NUMBERS, itertools.cycle(POOLINGS)),
    ]
    for dtype, (*geometry, ceil_mode) in pairs:
        pooled = [pooled_extent(*axis, ceil_mode) for axis in zip(image, *geometry, strict=True)]
        x = g.input(dtype, g.rng.integers(0, 9, (2, 2, *image, 16)))
        grad = g.input(dtype, g.rng.integers(-9, 9, (2, 2, *pooled, 16)))
        mask, dx = pool_backward(x.values, grad.values, *geometry)
        names = ["ksize", "strides", "pads", "dilation"]
        attributes = {name: (1, *pair, 1) for name, pair in zip(names, geometry, strict=True)}
        g.check(
            [x, grad, g.input("u16", mask)],
            dx,
            attributes | {"ceil_mode": ceil_mode},
            signed_zeros=False,
        )

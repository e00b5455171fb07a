"""Work that only moves data, as a user writes it. Images are timed with their gradients."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn import functional


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    function: Callable[..., object]
    inputs: Callable[[], list[torch.Tensor]]


def images(shape, layout):
    return [torch.randn(shape).to(memory_format=layout).requires_grad_()]


def resized(mode, **settings):
    return lambda x: functional.interpolate(x, mode=mode, **settings)


SMALL, LARGE = (8, 64, 32, 32), (8, 64, 64, 64)
ON_IMAGES = [
    ("resampling", "nearest, x2", resized("nearest", scale_factor=2.0), SMALL),
    ("resampling", "nearest, to 75 x 50", resized("nearest", size=(75, 50)), SMALL),
    ("resampling", "bilinear, x2", resized("bilinear", scale_factor=2.0), SMALL),
    ("resampling", "bilinear, to 40 x 40", resized("bilinear", size=(40, 40)), LARGE),
    ("resampling", "bicubic, x2", resized("bicubic", scale_factor=2.0), SMALL),
    ("pooling", "max 2 x 2", lambda x: functional.max_pool2d(x, 2), LARGE),
    ("pooling", "max 3 x 3, stride 2", lambda x: functional.max_pool2d(x, 3, 2, 1), LARGE),
    ("pooling", "average 2 x 2", lambda x: functional.avg_pool2d(x, 2), LARGE),
    ("pooling", "average 3 x 3, stride 1", lambda x: functional.avg_pool2d(x, 3, 1, 1), LARGE),
    ("pooling", "adaptive average to 7 x 7", lambda x: functional.adaptive_avg_pool2d(x, 7), LARGE),
    ("padding", "reflected by 3", lambda x: functional.pad(x, (3, 3, 3, 3), "reflect"), LARGE),
]
LAYOUTS = {"": torch.contiguous_format, ", channels-last": torch.channels_last}


def tensors(*shapes, dtype=torch.float32):
    return lambda: [torch.randn(shape, dtype=dtype) for shape in shapes]


def with_rows(make, count):
    return lambda: [*make(), torch.arange(count) * 37 + 5]


def write_caches(*tensors):
    """The keys and values of 12 layers, as one step of decoding does."""
    *caches, new, rows = tensors
    for i, cache in enumerate(caches):
        cache.index_copy_(2, rows, new * i)


def write_slices(*tensors):
    *caches, new = tensors
    for i, cache in enumerate(caches):
        cache[:, :, 100:132] = new * i


def update_rows(table, gradient, rows):
    table[rows] = table[rows] * 0.99 - 0.1 * gradient


CACHES = [(4, 12, 512, 64)] * 24
CASES = [
    *(
        Case(group, name + suffix, function, functools.partial(images, shape, layout))
        for group, name, function, shape in ON_IMAGES
        for suffix, layout in LAYOUTS.items()
    ),
    Case(
        "concatenation",
        "40 flattened tensors",
        lambda *xs: torch.cat([x.flatten() for x in xs]),
        tensors(*[(256, 200 + 8 * i) for i in range(40)]),
    ),
    Case(
        "concatenation",
        "12 feature maps",
        lambda *xs: torch.cat(xs, 1),
        tensors(*[(8, 32, 28, 28)] * 12),
    ),
    Case(
        "concatenation", "26 embeddings", lambda *xs: torch.cat(xs, 1), tensors(*[(2048, 32)] * 26)
    ),
    Case(
        "concatenation",
        "a token to a cache",
        lambda past, new: torch.cat([past, new], 2),
        tensors((4, 12, 500, 64), (4, 12, 1, 64)),
    ),
    Case(
        "writes",
        "a token to 24 caches",
        write_caches,
        with_rows(tensors(*CACHES, (4, 12, 1, 64)), 1),
    ),
    Case("writes", "32 tokens to 24 caches", write_slices, tensors(*CACHES, (4, 12, 32, 64))),
    Case(
        "writes",
        "512 rows of a bf16 table",
        update_rows,
        with_rows(tensors((50_000, 768), (512, 768), dtype=torch.bfloat16), 512),
    ),
]

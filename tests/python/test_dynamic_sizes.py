"""Operators on axes whose sizes change, each with one trace and one compile."""

import math

import pytest
import torch
from comparison import assert_same, compiled, leaf
from torch.nn import functional

import opkiln.torch


def gated(x):
    a, b = x.chunk(2, -1)
    return a * b.tanh()


def with_skip(x):
    low = functional.interpolate(functional.avg_pool2d(x, 2), scale_factor=2)
    return torch.cat([low, x], 1).relu()


def shifted_loss(logits):
    labels = logits.detach().argmax(-1)
    return functional.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())


def in_windows(x):
    batch, height, width, channels = x.shape
    x = functional.pad(x, (0, 0, 0, -width % 4, 0, -height % 4)).roll((-2, -2), (1, 2))
    windows = x.view(batch, x.size(1) // 4, 4, x.size(2) // 4, 4, channels).transpose(2, 3)
    return windows.reshape(-1, 16, channels).softmax(1)


def rotated(x):
    angles = torch.outer(torch.arange(x.size(1)), torch.arange(4) / 4)
    turns = torch.view_as_complex(torch.stack([angles.cos(), angles.sin()], -1))
    pairs = torch.view_as_complex(x.unflatten(-1, (4, 2)))
    return torch.view_as_real(pairs * turns[:, None]).flatten(-2)


def written(x):
    y = x * 2
    y[:, 1:-1, ::2] = x[:, 2:, ::2]
    y[:, x.size(0)] = 3
    return y


def in_steps_up_to(rounded):
    return lambda x: (x[0, 0] * torch.arange(0, rounded(x.size(1) * 0.7), 0.75)).cos()


ROWS = [[(3, 10)], [(5, 26)]]
CUBES = [[(2, 9, 11)], [(3, 14, 37)]]
CASES = {
    "chunk": (gated, ROWS),
    "view": (lambda p, q: p.view(-1, 4) + q.view(-1, 4), [[(12,), (12,)], [(32,), (32,)]]),
    "view to one row": (
        lambda p, q: p.view(-1, 4) + q.view(-1, 4),
        [[(4,), (n,)] for n in (12, 32)],
    ),
    "relative positions": (lambda x: x[0, 0] * torch.arange(x.size(1), -x.size(1), -1.0), ROWS),
    "fractional step": (lambda x: (x[0, 0] * torch.arange(0, x.size(1), 0.75)).cos(), ROWS),
    **{f"steps up to {f.__name__}": (in_steps_up_to(f), ROWS) for f in (math.floor, int, round)},
    "skip": (with_skip, [[(2, 3, 8, 12)], [(4, 5, 18, 14)]]),
    "shifted labels": (shifted_loss, CUBES),
    "cache": (
        lambda past, new: torch.cat([past, new], 2).softmax(2),
        [[(2, 3, 7, 8), (2, 3, 1, 8)], [(2, 3, 30, 8), (2, 3, 1, 8)]],
    ),
    "flattened": (
        lambda *xs: torch.cat([x.flatten() for x in xs * 9]),
        [[(3, 5), (7, 2)], [(9, 4), (6, 11)]],
    ),
    "ends": (lambda x: (x * 2)[:, -1] + (x * 2)[:, -3:].sum(1) + x.sin()[:, x.size(1) // 2], CUBES),
    "steps": (lambda x: x.sin()[:, 1::2, ::3].cos(), CUBES),
    "flip": (lambda x: x.flip(0, 1).cumsum(1), ROWS),
    "repeat": (lambda x: x.repeat(x.size(1), 2) + 1, ROWS),
    "roll": (lambda x: x.roll(3, 1) - x.roll(-1), ROWS),
    "unfold": (lambda x: x.sin().unfold(1, 3, 2).sum(-1), ROWS),
    "windows": (in_windows, [[(2, 9, 14, 3)], [(5, 21, 17, 3)]]),
    "rotary": (rotated, [[(2, 5, 3, 8)], [(4, 9, 6, 8)]]),
    "written": (written, CUBES),
}


def assert_one_compile_serves(function, inputs_by_call, server):
    ours, compiles = compiled(function, dynamic=True), set()
    for inputs in inputs_by_call:
        assert_same(ours, function, *inputs, rtol=1e-4, atol=1e-5)
        compiles.add(server.compiles)
    assert len(compiles) == 1
    assert opkiln.torch.report().fused_share == 1, opkiln.torch.report()


@pytest.mark.parametrize("name", CASES)
def test_shapes(name, server):
    function, calls = CASES[name]
    assert_one_compile_serves(
        function, [[leaf(*shape) for shape in call] for call in calls], server
    )


def resized(mode, **settings):
    return lambda x: functional.interpolate(x, mode=mode, **settings)


IMAGES = {
    "nearest": resized("nearest", scale_factor=2.0),
    "nearest by 1.5": resized("nearest", scale_factor=1.5),
    "nearest to a size": lambda x: functional.interpolate(x, (x.size(3), 5), mode="nearest-exact"),
    "bilinear": resized("bilinear", scale_factor=2.0),
    "bilinear with corners": resized("bilinear", size=(7, 23), align_corners=True),
    "bicubic": resized("bicubic", scale_factor=0.6),
    "max": lambda x: functional.max_pool2d(x, 3, 2, 1),
    "average": lambda x: functional.avg_pool2d(x, 2) + 1,
    "long average": lambda x: functional.avg_pool2d(x, 5, 3, 2, count_include_pad=False),
    "adaptive average": lambda x: functional.adaptive_avg_pool2d(x, (3, 6)),
    "adaptive max": lambda x: functional.adaptive_max_pool2d(x, (4, 2)),
    "reflect": lambda x: functional.pad(x, (2, 1, 0, 3), "reflect"),
    "replicate": lambda x: functional.pad(x, (2, 1, 0, 3), "replicate"),
}


@pytest.mark.parametrize("name", IMAGES)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_images(name, layout, server):
    shapes = [(2, 5, 13, 17), (3, 19, 21, 41)]
    images = [torch.randn(shape).to(memory_format=layout).requires_grad_() for shape in shapes]
    assert_one_compile_serves(IMAGES[name], [[x] for x in images], server)

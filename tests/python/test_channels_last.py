"""Images between convolutions are stored channels-last, and nothing else can tell."""

import json

import pytest
import torch
import torch.nn.functional as nn_functional
from comparison import assert_same, compiled, leaf, observe
from torch.utils.checkpoint import checkpoint


def convolve(x, w):
    return nn_functional.conv2d(x, w, padding=1)


def residual(x, w):
    hidden = nn_functional.batch_norm(convolve(x, w), None, None, training=True).relu()
    return nn_functional.max_pool2d(convolve(hidden, w) + x, 2)


def viewed(x, w):
    y = convolve(x.contiguous(), w)
    return y.view(len(y), -1) * 2, y[:, 1], y.as_strided([5], [3]).exp(), y


def pooled(x, w):
    y = nn_functional.group_norm(nn_functional.avg_pool2d(convolve(x, w), 2), 2)
    y = nn_functional.conv_transpose2d(torch.cat([y, y.sin()], 1), torch.cat([w, w]), stride=2)
    return nn_functional.interpolate(y, scale_factor=2), y.mean((2, 3), keepdim=True)


def mixed_with_other_strides(x, w):
    return convolve(convolve(x, w).mT.tanh(), w) + x.mT, x.mT.contiguous().mT * convolve(x, w)


def mutated(x, w):
    y = convolve(x, w)
    y[:, :2] *= 2
    if not x.requires_grad:
        x.copy_(y)
    return y.relu_()


def checkpointed(x, w):
    return checkpoint(residual, x, w, use_reentrant=False)


FUNCTIONS = [residual, viewed, pooled, mixed_with_other_strides, mutated, checkpointed]
# Sums of a hundred products, whose order depends on the layout.
TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.mark.parametrize("mode", ["training", "inference", "dynamic", "channels last"])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_values_and_strides_are_eager_modes(function, mode):
    x, w = torch.randn(3, 4, 6, 8), torch.randn(4, 4, 3, 3) / 6
    if mode == "channels last":
        x = x.contiguous(memory_format=torch.channels_last)
    inputs = [tensor.requires_grad_(mode != "inference") for tensor in (x, w)]
    ours = compiled(function, dynamic=mode == "dynamic")
    assert_same(ours, function, *inputs, check_stride=True, **TOLERANCE)


def test_without_a_server(idle_server):
    with pytest.warns(UserWarning, match="unfused"):
        for function in FUNCTIONS:
            inputs = leaf(3, 4, 6, 8), (torch.randn(4, 4, 3, 3) / 6).requires_grad_()
            ours = compiled(function, strict=False)
            assert_same(ours, function, *inputs, check_stride=True, **TOLERANCE)


def test_convolutions_get_such_images(tmp_path):
    ours, inputs = compiled(residual), (leaf(3, 4, 6, 8), leaf(4, 4, 3, 3))
    observe(ours, inputs)
    with torch.profiler.profile(record_shapes=True) as profile:
        observe(ours, inputs)
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = ("aten::convolution", "aten::convolution_backward")
    strides = [event["args"]["Input Strides"][0] for event in events if event["name"] in names]
    assert strides == [[192, 1, 32, 4]] * 4

"""Images between convolutions are stored channels-last, and nothing else can tell."""

import json

import pytest
import torch
import torch.nn.functional as nn_functional
from comparison import assert_same, compiled, leaf, observe
from torch.utils.checkpoint import checkpoint

from opkiln.torch.lowering import convolutions, products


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


def test_atens_convolutions_get_such_images(tmp_path, monkeypatch):
    monkeypatch.setattr(convolutions, "why_aten_is_faster", lambda _call: products.WITH_AMX)
    ours, inputs = compiled(residual), (leaf(3, 4, 6, 8), leaf(4, 4, 3, 3))
    observe(ours, inputs)
    with torch.profiler.profile(record_shapes=True) as profile:
        observe(ours, inputs)
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = ("aten::convolution", "aten::convolution_backward")
    strides = [event["args"]["Input Strides"][0] for event in events if event["name"] in names]
    assert strides == [[192, 1, 32, 4]] * 4


def as_tokens(x, w):
    y = convolve(x.permute(0, 3, 1, 2) * 2, w).permute(0, 2, 3, 1)
    return nn_functional.linear(y, torch.ones(3, len(w))), y


def twice(x, w):
    y = convolve(x.permute(0, 3, 1, 2), w).relu()
    z = convolve(y, w.transpose(0, 1).contiguous())
    return y, z.tanh(), z.mean(1, keepdim=True), nn_functional.max_pool2d(y, 1).flatten(1)


@pytest.mark.parametrize("mode", ["training", "inference", "dynamic"])
@pytest.mark.parametrize("features", [1, 4])
@pytest.mark.parametrize("shape", [(2, 5, 6, 1), (2, 1, 1, 3), (1, 5, 1, 3), (1, 1, 1, 1)])
@pytest.mark.parametrize("is_nhwc", [False, True])
@pytest.mark.parametrize("function", [as_tokens, twice])
def test_images_with_an_axis_of_one(function, is_nhwc, shape, features, mode):
    x, w = torch.randn(shape), torch.randn(features, shape[3], 3, 3)
    if not is_nhwc:
        x = x.permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format).permute(0, 2, 3, 1)
    inputs = [tensor.requires_grad_(mode != "inference") for tensor in (x, w)]
    ours = compiled(function, dynamic=mode == "dynamic")
    found, expected = observe(ours, inputs), observe(function, inputs)
    torch.testing.assert_close(found, expected, **TOLERANCE)
    # PyTorch's own trace can misjudge whether a computed grey image counts as channels-last.
    is_misjudged = is_nhwc and (mode == "dynamic" if function is as_tokens else features == 1)
    if not is_misjudged:
        assert list(map(moving_strides, found[0])) == list(map(moving_strides, expected[0]))


def moving_strides(x):
    return [stride for extent, stride in zip(x.shape, x.stride(), strict=True) if extent > 1]


def test_an_image_of_one_element_that_padding_enlarges():
    def function(x, w):
        return nn_functional.conv2d(x, w, padding=2).flatten(1).tanh()

    assert_same(compiled(function, dynamic=True), function, leaf(2, 1, 1, 1), leaf(4, 1, 3, 3))


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_a_result_and_its_alias_share_memory(needs_gradient):
    def function(x, w):
        y = convolve(x, w).relu()
        return y, y.detach(), y[...], convolve(y.detach(), w)

    x = torch.randn(2, 4, 5, 5, requires_grad=needs_gradient)
    y, detached, alias, _ = compiled(function)(x, torch.randn(4, 4, 3, 3))
    assert y.data_ptr() == detached.data_ptr() == alias.data_ptr()

"""Convolutions under torch.compile."""

import functools

import pytest
import torch
from comparison import assert_same, check, compiled, leaf
from torch.nn import functional

import opkiln.torch
from opkiln.torch.lowering import products

CLOSE = {"rtol": 1e-4, "atol": 1e-3}


def block(x, first, depthwise, last, bias):
    y = functional.conv2d(x, first, bias, stride=2, padding=1)
    y = functional.batch_norm(y, None, None, training=True).relu()
    y = y + functional.silu(functional.conv2d(y, depthwise, padding=2, groups=20))
    return functional.conv_transpose2d(y, last, stride=2, output_padding=1) / 8


def weights():
    return leaf(20, 3, 3, 3), leaf(20, 1, 5, 5), leaf(20, 6, 3, 3), leaf(20)


def test_a_block_is_one_region_each_way():
    report = check(block, leaf(2, 3, 14, 11), *weights(), **CLOSE)
    assert report.regions == 2
    assert all(row.is_fused for row in report.rows)


def test_one_graph_serves_every_batch():
    ours, given = compiled(block), weights()
    for batch in (2, 3, 7):
        assert_same(ours, block, leaf(batch, 3, 9, 9), *given, **CLOSE)
    report = opkiln.torch.report()
    assert (report.graphs, report.fused_share) == (4, 1), report


def test_aten_takes_an_image_whose_size_changes():
    ours, given = compiled(block), weights()
    for size in (9, 12):
        assert_same(ours, block, leaf(2, 3, size, size), *given, **CLOSE)
    assert "oneDNN runs convolutions whose images have dynamic sizes" in {
        row.reason for row in opkiln.torch.report().rows
    }


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_groups_with_strides_and_dilations(rank, is_transposed):
    name = f"conv{'_transpose' if is_transposed else ''}{rank}d"
    layer = functools.partial(getattr(functional, name), stride=2, padding=1, dilation=2, groups=2)
    report = check(layer, leaf(2, 32, *[6] * rank), leaf(32, 16, *[2] * rank), leaf(32), **CLOSE)
    assert all(row.is_fused for row in report.rows), report


def test_onednn_keeps_narrow_groups():
    report = check(
        functools.partial(functional.conv2d, groups=4),
        leaf(2, 16, 5, 5),
        leaf(16, 4, 3, 3),
        **CLOSE,
    )
    assert {row.reason for row in report.rows if not row.is_fused} == {products.NARROW_GROUPS}
    assert report.fused_share == 1


def test_the_statistics_of_many_norms_share_a_few_launches():
    layers = torch.nn.Sequential(*(torch.nn.BatchNorm2d(3) for _ in range(60)))
    compiled(layers)(torch.randn(2, 3, 40, 40))
    assert all(layer.num_batches_tracked == 1 for layer in layers)
    assert opkiln.torch.report().regions <= 6

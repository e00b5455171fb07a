"""Writes to a part of an input, as a key-value cache and a sparse optimiser make them."""

import pytest
import torch
from comparison import check

import opkiln.torch
from opkiln.torch import rewrite


def by_index(cache, rows, new):
    cache.index_copy_(2, rows, new)


def by_subscript(cache, rows, new):
    cache[:, :, rows] = new


def by_batch(cache, rows, new):
    cache[torch.arange(2), :, rows] = new[:, :, 0]


def by_slice(cache, _rows, new):
    cache[:, :, 5:7] = new


def by_nested_slices(cache, _rows, new):
    cache[1, :2, 5:7] = new[0, :2]


def accumulated(cache, rows, new):
    cache.index_add_(2, rows, new)


def from_itself(cache, rows, new):
    cache[:, :, rows] = cache[:, :, rows] * 2 + new


UPDATES = [by_index, by_subscript, by_batch, by_slice, by_nested_slices, accumulated, from_itself]


@pytest.fixture
def regions(monkeypatch):
    built = []
    build_region = rewrite.build_region

    def record(*arguments):
        built.append(build_region(*arguments))
        return built[-1]

    monkeypatch.setattr(rewrite, "build_region", record)
    return built


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int16], ids=str)
def test_an_update_stores_no_second_tensor(update, dtype, regions):
    def step(cache, rows, new):
        update(cache, rows, new)
        return cache.sort().values

    cache, new = (torch.randint(9, (2, 3, n, 8)).to(dtype) for n in (100, 2))
    report = check(step, cache, torch.tensor([7, 3]), new)
    assert [row.operator for row in report.rows if not row.is_fused] == ["aten.sort.default"]
    assert [region.outputs for region in regions] == [[]]


def test_an_input_with_gaps_is_written():
    def scale(x):
        x.mul_(2).add_(x.sum(0))

    check(scale, torch.randn(9, 40)[1:, 3:30:2])
    assert opkiln.torch.report().fused_share == 1

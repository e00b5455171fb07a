"""Matrix products under torch.compile."""

import pytest
import torch
from comparison import assert_same, check, compiled, leaf
from torch.nn import functional

import opkiln.torch
from opkiln.torch.lowering import products

# Sums of a few dozen products, in another order than ATen's.
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.fixture(autouse=True)
def _without_amx(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr(torch.cpu, "_is_amx_fp16_supported", lambda: False)


def block(x, up, bias, down):
    return x + functional.linear(functional.gelu(functional.linear(x, up, bias)), down) / 8


def test_a_block_is_one_region_each_way():
    report = check(block, leaf(3, 11, 24), leaf(40, 24), leaf(40), leaf(24, 40), **CLOSE)
    assert report.regions == 2
    assert all(row.is_fused for row in report.rows)


def test_one_graph_serves_every_number_of_tokens():
    ours = compiled(block, dynamic=True)
    weights = leaf(40, 24), leaf(40), leaf(24, 40)
    for tokens in (37, 2, 16, 17):
        assert_same(ours, block, leaf(tokens, 24), *weights, **CLOSE)
    assert opkiln.torch.report().graphs == 2


def test_a_weight_that_changes_between_calls_is_read_again():
    layer = torch.nn.Linear(70, 90)
    ours, x = compiled(layer), torch.randn(33, 70)
    with torch.no_grad():
        ours(x)
        # Through `data`, so that not even the version counter tells.
        layer.weight.data.normal_()
        torch.testing.assert_close(ours(x), layer(x), **CLOSE)


def test_results_do_not_depend_on_the_number_of_threads():
    ours, a, b = compiled(torch.mm), torch.randn(150, 1100), torch.randn(1100, 333)
    before = torch.get_num_threads()
    try:
        results = []
        for threads in (1, 2, 7):
            torch.set_num_threads(threads)
            results.append(ours(a, b))
    finally:
        torch.set_num_threads(before)
    assert all(torch.equal(result, results[0]) for result in results)


def test_a_beta_of_zero_ignores_a_nan():
    addend = torch.full((4, 5), torch.nan)
    report = check(
        lambda *xs: torch.addmm(*xs, beta=0, alpha=2),
        addend,
        leaf(4, 3),
        leaf(3, 5),
        equal_nan=True,
    )
    assert report.fused_share == 1


def test_autocast_rounds_each_operand_and_the_result_once():
    x, weight, bias = torch.randn(20, 64), torch.randn(30, 64), torch.randn(30)
    with torch.autocast("cpu", torch.bfloat16):
        ours = compiled(functional.linear)(x, weight, bias)
    exact = functional.linear(*(t.bfloat16().double() for t in (x, weight, bias)))
    torch.testing.assert_close(ours.double(), exact, rtol=2**-8, atol=1e-5)
    assert opkiln.torch.report().regions == 1


def test_aten_keeps_bf16_products_on_a_cpu_with_amx(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: True)
    a, b = torch.randn(8, 8), torch.randn(8, 8)
    report = check(lambda a, b: (a @ b, a.bfloat16() @ b.bfloat16()), a, b)
    reasons = {row.reason for row in report.rows if row.operator == "aten.mm.default"}
    assert reasons == {"", products.WITH_AMX}
    assert report.fused_share == 1

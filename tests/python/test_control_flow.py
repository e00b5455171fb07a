"""The bodies of PyTorch's control flow are fused too."""

import pytest
import torch
from comparison import assert_same, check, compiled, leaf
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import opkiln.torch


def block(x, w):
    return x + functional.layer_norm(functional.gelu(x @ w), x.shape[-1:])


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_repeated_layer_is_compiled_once(dynamic):
    repeated = torch.compiler.nested_compile_region(block)

    def stack(x, weights):
        for w in weights:
            x = repeated(x, w)
        return x

    products = []
    for depth in (2, 5):
        torch.compiler.reset()
        opkiln.torch.clear_report()
        weights = [leaf(8, 8) for _ in range(depth)]
        assert_same(compiled(stack, dynamic), stack, leaf(6, 8), weights, rtol=1e-3, atol=1e-3)
        report = opkiln.torch.report()
        assert report.fused_share == 1, report
        products += [row.nodes for row in report.rows if row.operator == "aten.mm.default"]
    assert products == [3, 3]


def test_both_branches_of_a_condition():
    def choose(x, w):
        return torch.cond(x.sum() > 0, block, lambda x, w: (x @ w).tanh(), (x, w))

    ours = compiled(choose)
    for shift in (-5, 5):
        x = (torch.randn(6, 8) + shift).requires_grad_()
        assert_same(ours, choose, x, leaf(8, 8), rtol=1e-4, atol=1e-4)
    assert opkiln.torch.report().fused_share == 1, opkiln.torch.report()


@pytest.mark.parametrize("learns", [False, True])
def test_a_loop(learns):
    def iterate(x, w):
        def body(i, x):
            return i + 1, (x @ w).tanh()

        return torch.while_loop(lambda i, _: i < 3, body, (torch.tensor(0), x))[1]

    inputs = (torch.randn(6, 8, requires_grad=learns), torch.randn(8, 8, requires_grad=learns))
    report = check(iterate, *inputs, rtol=1e-4, atol=1e-4)
    assert {row.is_fused for row in report.rows if "mm" in row.operator} == {True}, report


def test_a_checkpointed_block_within_a_repeated_one():
    @torch.compiler.nested_compile_region
    def saving(x, w):
        return checkpoint(block, x, w, use_reentrant=False)

    report = check(lambda x, w: saving(saving(x, w), w), leaf(6, 8), leaf(8, 8), atol=1e-3, rtol=0)
    assert report.fused_share == 1, report


def test_repeated_convolutions_and_dropout():
    @torch.compiler.nested_compile_region
    def stage(x, w):
        return functional.dropout(functional.conv2d(x, w, padding=1).tanh(), 0.5)

    x, w = leaf(2, 16, 5, 5), leaf(16, 16, 3, 3)
    first, second = compiled(lambda x, w: (stage(x, w), stage(x, w)))(x, w)
    assert not torch.equal(first, second)
    expected = 2 * functional.conv2d(x, w, padding=1).tanh() * (first != 0)
    found = [(y, torch.autograd.grad(y.sum(), (x, w))) for y in (first, expected)]
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-3)

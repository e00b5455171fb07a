"""Dropout's masks: fair, repeatable, and the same with or without a server."""

import functools

import pytest
import torch
from comparison import compiled, leaf
from torch.nn.functional import dropout
from torch.utils.checkpoint import checkpoint

import opkiln.torch
from opkiln.torch.dropout import draw_with_aten, keep_mask


def test_masks_are_fair_and_independent():
    both = compiled(lambda x: (dropout(x, 0.25), dropout(x, 0.25)))
    first, second = both(torch.ones(500, 400))
    assert first.unique().tolist() == [0, pytest.approx(4 / 3)]
    later, _ = both(torch.ones(500, 400))
    assert (first == 0).double().mean() == pytest.approx(0.25, abs=0.005)
    for other in (second, later, first.roll(1, 0), first.roll(1, 1)):
        assert ((first == 0) & (other == 0)).double().mean() == pytest.approx(1 / 16, abs=0.003)


def test_a_seed_repeats_the_mask_and_compiles_nothing(server):
    drop, x = compiled(lambda x: dropout(x, 0.5)), torch.ones(256)
    masks = []
    for seed in (1, 2, 1):
        torch.manual_seed(seed)
        masks.append(drop(x))
    assert masks[0].equal(masks[2])
    assert not masks[0].equal(masks[1])
    assert server.compiles == 1


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_fallback_draws_the_same_mask(idle_server, layout):
    x = torch.ones(3, 5, 7, 11).contiguous(memory_format=layout)
    with pytest.warns(opkiln.torch.FallbackWarning):
        unfused = compiled(lambda x: dropout(x, 0.3), strict=False)(x)
    idle_server.start()
    torch.manual_seed(0)
    torch.testing.assert_close(compiled(lambda x: dropout(x, 0.3))(x), unfused, check_stride=True)


def layer(x):
    return dropout(x * x, 0.5).sin()


@pytest.mark.parametrize(
    "build",
    [
        lambda: compiled(layer),
        lambda: compiled(lambda x: checkpoint(layer, x, use_reentrant=False)),
        lambda: functools.partial(checkpoint, compiled(layer), use_reentrant=False),
        lambda: functools.partial(checkpoint, compiled(layer), use_reentrant=True),
    ],
    ids=["plain", "checkpoint inside", "checkpoint outside", "reentrant checkpoint outside"],
)
def test_the_gradient_follows_the_forward_mask(build):
    function, x = build(), leaf(1000)
    for _ in range(2):
        x.grad = None
        y = function(x)
        torch.rand(3)
        y.sum().backward()
        assert 400 < y.count_nonzero() < 600
        torch.testing.assert_close(x.grad, (y != 0) * 4 * x * (2 * x * x).cos())


def test_eager_random_draws_pytorchs_own_masks():
    def function(x):
        return dropout(x.exp(), 0.5) + torch.rand(50), dropout(x, 0.1)

    x = leaf(50)
    results = []
    for candidate in (function, compiled(function, eager_random=True)):
        torch.manual_seed(3)
        results.append(candidate(x))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("seed", [0, 2**63 - 2, 0x1234_5678_9ABC_DEF0])
@pytest.mark.parametrize("shape", [(), (0, 3), (7, 13), (2**21 + 5,)])
def test_a_gpu_without_a_kernel_draws_the_same_mask(seed, shape):
    arguments = torch.tensor(seed), shape, int(0.3 * 2**32)
    assert draw_with_aten(*arguments).equal(keep_mask(*arguments))

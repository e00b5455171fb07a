"""Attention under torch.compile."""

import contextlib
import functools
import math
import re
import subprocess

import pytest
import torch
from comparison import assert_same, check, compiled, leaf, observe
from torch.nn.functional import scaled_dot_product_attention as attend

import opkiln.torch
from opkiln.torch.dropout import draw_seed, keep_mask, threshold_for

CLOSE = {"rtol": 1e-4, "atol": 1e-4}


def heads(queries=50, keys=70, key_heads=4):
    return leaf(2, 4, queries, 24), leaf(2, key_heads, keys, 24), leaf(2, key_heads, keys, 24)


def spelled_out(q, k, v):
    scores = 5 * torch.tanh(q @ k.mT / 20)
    is_later = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(is_later, -math.inf).softmax(-1) @ v


def sizes_saved(function, *inputs):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()) or x, lambda x: x
    ):
        function(*inputs)
    return sizes


def masks():
    keeps = torch.rand(2, 1, 50, 70) < 0.6
    keeps[0, 0, 3] = keeps[1, :, :, 40:] = False
    added = torch.randn(2, 1, 50, 70).masked_fill(~keeps, -math.inf)
    return {"none": None, "bool": keeps, "added": added, "learnt": leaf(4, 50, 70)}


@pytest.mark.parametrize("kind", ["none", "bool", "added", "learnt"])
def test_each_mask_with_a_row_that_is_all_masked(kind):
    report = check(
        functools.partial(attend, enable_gqa=True), *heads(key_heads=2), masks()[kind], **CLOSE
    )
    assert all(row.is_fused for row in report.rows), report


@pytest.mark.parametrize("queries", [1, 50, 90])
def test_a_causal_mask_starts_at_the_first_key(queries):
    check(functools.partial(attend, is_causal=True, scale=0.3), *heads(queries), **CLOSE)


def test_one_graph_serves_every_length():
    for function in (functools.partial(attend, is_causal=True), spelled_out):
        opkiln.torch.clear_report()
        ours = compiled(function, dynamic=True)
        for lengths in ((37, 51), (3, 100), (130, 5)):
            assert_same(ours, function, *heads(*lengths), **CLOSE)
        report = opkiln.torch.report()
        assert (report.graphs, report.fused_share) == (2, 1), report


@pytest.mark.parametrize(
    "function",
    [
        attend,
        functools.partial(attend, dropout_p=0.1),
        spelled_out,
        lambda q, k, v: torch.dropout((q @ k.mT).softmax(-1), 0.1, train=True) @ v,
    ],
)
def test_the_scores_are_not_saved(function):
    inputs = heads(200, 200)
    assert max(sizes_saved(compiled(function), *inputs)) <= inputs[0].numel()


def with_einsum(q, k, v):
    weights = torch.einsum("bhid,bhjd->bhij", q, k).softmax(-1)
    return torch.einsum("bhij,bhjd->bhid", weights, v)


@pytest.mark.parametrize("function", [attend, spelled_out, with_einsum])
def test_neither_pass_needs_memory_for_the_scores(function, tmp_path):
    assert_same(
        compiled(function, record=tmp_path / "requests"), function, *heads(300, 300), **CLOSE
    )
    requests = list((tmp_path / "requests").glob("*.okg"))
    assert len(requests) == 2
    for request in requests:
        explained = subprocess.check_output(["opkiln", "explain", request], text=True)
        assert int(re.search(r"^scratch: (\d+) bytes", explained, re.MULTILINE)[1]) < 8 * 300 * 300


def with_the_same_mask(q, k, v, mask, is_causal):
    k, v = (x.repeat_interleave(2, 1) for x in (k, v))
    weights = attend(q, k, torch.eye(70).expand(2, 4, 70, 70), mask, is_causal=is_causal)
    keeps = keep_mask(draw_seed(q.device), weights.shape, threshold_for(0.25))
    return (weights * keeps / 0.75) @ v


@pytest.mark.parametrize("kind", ["none", "bool", "learnt"])
@pytest.mark.parametrize("has_server", [True, False])
def test_dropout_follows_its_seed_with_a_kernel_or_without(kind, has_server, idle_server):
    def function(q, k, v, mask, is_causal):
        return attend(q, k, v, mask, 0.25, is_causal, enable_gqa=True)

    if has_server:
        idle_server.start()
    inputs = (*heads(key_heads=2), masks()[kind], kind == "none")
    torch.manual_seed(1)
    wanted = observe(with_the_same_mask, inputs)
    ours = compiled(function, strict=has_server, timeout=5 if has_server else 0.1)
    with contextlib.nullcontext() if has_server else pytest.warns(opkiln.torch.FallbackWarning):
        torch.manual_seed(1)
        torch.testing.assert_close(observe(ours, inputs), wanted, **CLOSE)


def test_eager_random_draws_as_eager_mode_does():
    function, inputs = functools.partial(attend, dropout_p=0.3, is_causal=True), heads()
    found = []
    for way in (compiled(function, eager_random=True), function):
        torch.manual_seed(2)
        found.append(observe(way, inputs))
    torch.testing.assert_close(*found, **CLOSE)


def test_autocast_errs_no_more_than_eager_mode():
    def function(q, k, v, mask):
        with torch.autocast("cpu", torch.bfloat16):
            return attend(q, k, v, mask), attend(q, k, v, is_causal=True)

    def errors(way):
        results, _, gradients = observe(way, inputs)
        assert all(y.dtype == torch.bfloat16 for y in results)
        pairs = zip([*results, *gradients], [*exact[0], *exact[2]], strict=True)
        return torch.stack([(x.double() - y).norm() / y.norm() for x, y in pairs])

    inputs = (*heads(), masks()["learnt"])
    exact = observe(function, [x.detach().double().requires_grad_() for x in inputs])
    # The weights are rounded too, as in eager mode's own kernel for a mask that is not learnt.
    assert (errors(compiled(function)) <= 1.5 * errors(function)).all()


def test_a_module_that_calls_attention_inside():
    layer = torch.nn.MultiheadAttention(32, 4, batch_first=True)
    for wants_weights in (False, True):
        report = check(
            lambda x, w=wants_weights: layer(x, x, x, need_weights=w)[: 1 + w],
            leaf(2, 40, 32),
            **CLOSE,
        )
        assert report.fused_share == 1, report

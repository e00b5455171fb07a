"""Many kinds of model, each at two sizes, are fused and have eager mode's gradients."""

import copy

import pytest
import torch
import transformers as hf
from families import FAMILIES, VOCABULARY, tokens

import opkiln.torch


def results(model, inputs):
    model.zero_grad()
    y = model(*inputs)
    (y * torch.arange(y.numel()).cos().view(y.shape)).sum().backward()
    gradients = [p.grad.flatten() for p in model.parameters() if p.grad is not None]
    return y.detach(), torch.cat(gradients)


@pytest.mark.parametrize("name", FAMILIES)
def test_two_sizes(name):
    theirs = FAMILIES[name]()
    # Dynamo takes minutes to reason about Swin's windows at a dynamic size.
    ours = torch.compile(copy.deepcopy(theirs), backend="opkiln", dynamic=name != "swin")
    for batch, size in [(2, 5), (3, 7)]:
        inputs = theirs.batch(batch, size)
        for found, wanted in zip(results(ours, inputs), results(theirs, inputs), strict=True):
            assert (found - wanted).norm() <= 1e-4 * wanted.norm()
    assert opkiln.torch.report().fused_share >= 0.95, opkiln.torch.report()


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generating_compiles_nothing_as_the_text_grows(cache, server):
    config = hf.GPT2Config(
        n_layer=2,
        n_embd=32,
        n_head=4,
        vocab_size=VOCABULARY,
        bos_token_id=0,
        eos_token_id=None,
        initializer_range=0.5,
    )
    model, prompt = hf.GPT2LMHeadModel(config).eval(), tokens(2, 5)
    settings = {
        "do_sample": False,
        "cache_implementation": cache,
        "disable_compile": True,
        "max_new_tokens": 30,
    }
    wanted = model.generate(prompt, **settings)

    forward, compiles = torch.compile(model.forward, backend="opkiln", dynamic=True), []
    model.forward = forward
    model.register_forward_hook(lambda *_: compiles.append(server.compiles))
    assert torch.equal(model.generate(prompt, **settings), wanted)
    assert compiles[2] == compiles[-1]
    assert opkiln.torch.report().fused_share >= 0.95, opkiln.torch.report()

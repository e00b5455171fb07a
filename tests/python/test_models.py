"""Whole models train as they do in eager mode."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from models import MODELS, Size, batch_for

import opkiln.torch

SIZE = Size(layers=2, width=64, vocabulary=300, batch=4, length=24, dropout=0.1)


def gradients(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def step(model, batch, seed):
    torch.manual_seed(seed)
    model.zero_grad()
    loss = model(**batch).loss
    loss.backward()
    return loss


def assert_same_gradients(ours, theirs, tolerance):
    """For each parameter. Some have none but rounding errors, so the whole model's norm counts."""
    floor = gradients(theirs).norm() * 1e-3
    for (name, a), b in zip(theirs.named_parameters(), ours.parameters(), strict=True):
        assert (a.grad - b.grad).norm() <= tolerance * (a.grad.norm() + floor), name


@pytest.mark.parametrize("name", MODELS)
def test_twenty_steps(name):
    # MobileNet's 52 batch norms magnify a rounding error a thousandfold in each step, in eager mode
    # too. So it runs in f64, and starts each step from eager mode's weights.
    is_chaotic = name == "mobilenet"
    dtype = torch.float64 if is_chaotic else torch.float32
    theirs = MODELS[name](SIZE).train().to(dtype)
    ours = torch.compile(copy.deepcopy(theirs), backend="opkiln", options={"eager_random": True})
    optimisers = [torch.optim.SGD(m.parameters(), 0.01, momentum=0.9) for m in (ours, theirs)]
    for seed in range(20):
        batch = {
            k: x.to(dtype) if x.is_floating_point() else x
            for k, x in batch_for(name, SIZE, seed).items()
        }
        losses = [step(model, batch, seed) for model in (ours, theirs)]
        torch.testing.assert_close(*losses, rtol=1e-5, atol=0)
        assert_same_gradients(ours, theirs, 1e-4)
        for optimiser in optimisers:
            optimiser.step()
        if is_chaotic:
            for mine, wanted in zip(ours.parameters(), theirs.parameters(), strict=True):
                mine.data.copy_(wanted)
    torch.testing.assert_close(list(ours.buffers()), list(theirs.buffers()))
    assert opkiln.torch.report().fused_share >= 0.9, opkiln.torch.report()


def test_dynamic_batches_and_lengths(server):
    theirs = MODELS["llama"](SIZE).train()
    ours = torch.compile(copy.deepcopy(theirs), backend="opkiln", dynamic=True)
    compiles = set()
    for rows, length in [(3, 20), (2, 9), (4, 17)]:
        batch = {k: x[:rows, :length].clone() for k, x in batch_for("llama", SIZE, 0).items()}
        torch.testing.assert_close(step(ours, batch, 0), step(theirs, batch, 0))
        assert_same_gradients(ours, theirs, 1e-4)
        compiles.add(server.compiles)
    assert len(compiles) == 1
    assert opkiln.torch.report().fused_share >= 0.9, opkiln.torch.report()


def test_the_example_learns():
    example = Path(__file__).resolve().parents[2] / "examples/python/train.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    losses = [float(line.split()[-1]) for line in lines if line.startswith("step")]
    assert losses[-1] < losses[0] / 2

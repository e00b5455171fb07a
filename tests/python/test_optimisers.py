"""Compiled optimiser steps, and numbers that change at every step."""

import copy

import pytest
import torch
from comparison import assert_same, compiled
from torch import optim

import opkiln.torch

OPTIMISERS = {
    "SGD": lambda p: optim.SGD(p, 0.1, momentum=0.9, weight_decay=0.01, nesterov=True),
    "SGD foreach": lambda p: optim.SGD(p, 0.1, momentum=0.9, foreach=True),
    "SGD dampened": lambda p: optim.SGD(p, 0.1, momentum=0.9, dampening=0.3, maximize=True),
    "SGD plain": lambda p: optim.SGD(p, 0.1),
    "AdamW": lambda p: optim.AdamW(p, 0.01),
    "AdamW foreach": lambda p: optim.AdamW(p, 0.01, foreach=True),
    "Adam amsgrad": lambda p: optim.Adam(p, 0.01, amsgrad=True, weight_decay=0.1),
    "RMSprop": lambda p: optim.RMSprop(p, 0.01, momentum=0.5, centered=True),
}


class Twins:
    """Two equal sets of parameters, which get equal gradients."""

    def __init__(self, build, schedule=None):
        ours = [torch.randn(33, 5), torch.randn(7), torch.randn(()), torch.randn(6, 4).t()]
        self.parameters = [
            [torch.nn.Parameter(x) for x in xs] for xs in (ours, copy.deepcopy(ours))
        ]
        self.optimisers = [build(parameters) for parameters in self.parameters]
        self.schedulers = [schedule(optimiser) for optimiser in self.optimisers if schedule]

    def train(self, step, count):
        for _ in range(count):
            for ours, theirs in zip(*self.parameters, strict=True):
                ours.grad = torch.randn_like(ours)
                theirs.grad = ours.grad.clone()
            step()
            self.optimisers[1].step()
            for scheduler in self.schedulers:
                scheduler.step()
        torch.testing.assert_close(*self.parameters)


def warm_up(optimiser):
    return optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(step / 10, (110 - step) / 100))


@pytest.mark.parametrize("build", OPTIMISERS.values(), ids=OPTIMISERS)
def test_scheduled_steps_compile_and_trace_nothing_new(build, server):
    twins = Twins(build, warm_up)
    step = opkiln.torch.compile_optimizer(twins.optimisers[0])
    twins.train(step, 3)
    compiles = server.compiles
    with torch.compiler.set_stance("fail_on_recompile"):
        twins.train(step, 100)
    assert server.compiles == compiles > 0
    assert opkiln.torch.report().fused_share == 1
    assert isinstance(twins.optimisers[0].param_groups[0]["lr"], float)


@pytest.mark.parametrize("name", ["AdamW", "SGD", "SGD foreach", "SGD dampened"])
def test_a_schedule_may_cycle_the_momentum_too(name):
    twins = Twins(OPTIMISERS[name], lambda o: optim.lr_scheduler.OneCycleLR(o, 0.01, 50))
    step = opkiln.torch.compile_optimizer(twins.optimisers[0])
    twins.train(step, 2)
    with torch.compiler.set_stance("fail_on_recompile"):
        twins.train(step, 20)


def test_sgd_runs_its_hooks_and_keeps_its_state():
    twins = Twins(OPTIMISERS["SGD"])

    def halve_gradients(optimiser, *_):
        for parameter in optimiser.param_groups[0]["params"]:
            parameter.grad = parameter.grad / 2

    for optimiser in twins.optimisers:
        optimiser.register_step_pre_hook(halve_gradients)
    twins.train(opkiln.torch.compile_optimizer(twins.optimisers[0]), 3)
    torch.testing.assert_close(*(optimiser.state_dict()["state"] for optimiser in twins.optimisers))


@pytest.mark.parametrize("rate", [float, torch.tensor])
def test_plain_torch_compile_of_a_step_needs_no_new_kernels_either(rate, server):
    twins = Twins(lambda p: optim.AdamW(p, rate(0.01)), warm_up)
    step = torch.compile(twins.optimisers[0].step, backend="opkiln")
    twins.train(step, 3)
    compiles = server.compiles
    twins.train(step, 4 if rate is float else 100)
    assert server.compiles == compiles > 0


def test_python_numbers_are_arguments(server):
    def unscale(grad, scale, step):
        return grad / scale * (1 - 0.9**step) + step, (grad * scale).isfinite().all()

    ours, grad = compiled(unscale), torch.randn(40)
    for step in range(1, 101):
        assert_same(ours, unscale, grad, 2.0 ** (step % 17), step)
        if step == 3:
            compiles = server.compiles
    assert server.compiles == compiles


def test_gradient_clipping():
    twins = Twins(OPTIMISERS["SGD"])
    twins.train(twins.optimisers[0].step, 1)
    clip = torch.nn.utils.clip_grad_norm_
    norms = (
        torch.compile(clip, backend="opkiln")(twins.parameters[0], 1),
        clip(twins.parameters[1], 1),
    )
    torch.testing.assert_close(*norms)
    torch.testing.assert_close(*([p.grad for p in parameters] for parameters in twins.parameters))
    assert opkiln.torch.report().fused_share == 1

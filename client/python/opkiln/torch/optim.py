"""Optimiser steps that a scheduler does not make Dynamo trace again."""

from collections.abc import Callable, Mapping
from typing import Any

import torch


def compile_optimizer(
    optimizer: torch.optim.Optimizer, options: Mapping[str, Any] | None = None
) -> Callable[[], None]:
    """Returns a compiled `optimizer.step`.

    Dynamo takes a Python learning rate for a constant: it traces the step again for each new value,
    and gives up after eight. So the step sees each rate as a tensor, and schedulers and state dicts
    go on seeing their floats.
    """
    rates: list[torch.Tensor] = []

    @torch.compile(backend="opkiln", options=dict(options or {}))
    def compiled() -> None:
        optimizer.step()

    def step() -> None:
        groups = [group for group in optimizer.param_groups if isinstance(group["lr"], int | float)]
        numbers = [group["lr"] for group in groups]
        rates.extend(torch.zeros((), dtype=torch.float64) for _ in groups[len(rates) :])
        try:
            for group, rate in zip(groups, rates, strict=False):
                group["lr"] = rate.fill_(group["lr"])
            compiled()
        finally:
            for group, number in zip(groups, numbers, strict=True):
                group["lr"] = number

    return step

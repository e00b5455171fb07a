"""Optimiser steps that a scheduler does not make Dynamo trace again."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from opkiln.torch import sgd
from opkiln.torch.sgd import as_tensor


def compile_optimizer(
    optimizer: torch.optim.Optimizer, options: Mapping[str, Any] | None = None
) -> Callable[[], None]:
    """Returns a compiled `optimizer.step`.

    Dynamo takes a Python learning rate for a constant: it traces the step again for each new value,
    and gives up after eight. So the step sees each rate, Adam's betas and SGD's momentum as
    tensors. Schedulers and state dicts go on seeing their floats.
    """
    momentum_step = sgd.compile_step(optimizer, options or {})

    @torch.compile(backend="opkiln", options=dict(options or {}))
    def compiled() -> None:
        optimizer.step()

    def step() -> None:
        if sgd.has_momentum_step(optimizer):
            momentum_step()
            return
        originals = []
        try:
            for group in optimizer.param_groups:
                settings = _as_run_time_settings(group, optimizer)
                originals.append((group, {name: group[name] for name in settings}))
                group.update(settings)
            compiled()
        finally:
            for group, original in originals:
                group.update(original)

    return step


def _as_run_time_settings(
    group: Mapping[str, Any], optimizer: torch.optim.Optimizer
) -> dict[str, object]:
    settings: dict[str, object] = {}
    if isinstance(group.get("lr"), int | float):
        settings["lr"] = as_tensor(group["lr"])
    if isinstance(optimizer, torch.optim.Adam):
        settings["betas"] = tuple(map(as_tensor, group["betas"]))
    # The foreach forms refuse tensors, and would give the same kernels. A GPU defaults to them.
    if "foreach" in group and not group.get("fused"):
        settings["foreach"] = False
    return settings

"""SGD's step with its momentum as a tensor. PyTorch's own step branches on that number."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.optim import SGD, Optimizer

_CONSTANTS = ("maximize", "nesterov", "weight_decay")


def has_momentum_step(optimizer: Optimizer) -> bool:
    """Whether `compile_step` does what this optimiser's next step does."""
    return type(optimizer).step is SGD.step and all(
        group["momentum"] != 0
        and not group["differentiable"]
        and not any(x.grad is not None and x.grad.is_sparse for x in group["params"])
        for group in optimizer.param_groups
    )


def compile_step(optimizer: Optimizer, options: Mapping[str, Any]) -> Callable[[], None]:
    update = torch.compile(_update, backend="opkiln", dynamic=False, options=dict(options))

    @Optimizer.profile_hook_step  # Runs the user's hooks.
    @torch.no_grad()
    def step(optimizer: Optimizer) -> None:
        optimizer._opt_called = True  # type: ignore[attr-defined]  # Or a scheduler would warn.
        update([_operands(group, optimizer) for group in optimizer.param_groups])

    return functools.partial(step, optimizer)


def _operands(group: Mapping[str, Any], optimizer: Optimizer) -> dict[str, Any]:
    tensors = []
    for parameter in group["params"]:
        if parameter.grad is not None:
            state = optimizer.state[parameter]
            # A buffer starts as the first gradient, undampened.
            is_first = state.get("momentum_buffer") is None
            if is_first:
                state["momentum_buffer"] = torch.zeros_like(parameter.grad)
            share = 1 if is_first or not group["dampening"] else 1 - group["dampening"]
            tensors.append((parameter, parameter.grad, state["momentum_buffer"], share))
    changing = {name: as_tensor(group[name]) for name in ("lr", "momentum")}
    return {"tensors": tensors, **changing, **{name: group[name] for name in _CONSTANTS}}


def _update(groups: list[dict[str, Any]]) -> None:
    for group in groups:
        momentum = group["momentum"]
        for parameter, grad, buffer, share in group["tensors"]:
            slope = -grad if group["maximize"] else grad
            if isinstance(decay := group["weight_decay"], torch.Tensor) or decay != 0:
                slope = slope.add(parameter, alpha=decay)
            buffer.mul_(momentum).add_(slope, alpha=share)
            direction = torch.addcmul(slope, buffer, momentum) if group["nesterov"] else buffer
            parameter.addcmul_(direction, group["lr"], value=-1)


def as_tensor(number: float | torch.Tensor) -> torch.Tensor:
    """Dynamo takes a tensor for an input, where it would take a number for a constant."""
    if isinstance(number, torch.Tensor):
        return number
    return torch.tensor(number, dtype=torch.float64, device="cpu")

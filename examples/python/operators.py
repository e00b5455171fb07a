"""Five operators, each written once. Their gradients are derived, and each pass is one launch.

python examples/python/operators.py
"""

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

import opkiln.torch


def add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor, eps: float = 1e-6
) -> tuple[Tensor, Tensor]:
    """Returns the normalised sum, and the sum itself as the next residual."""
    total = x + residual
    return total * torch.rsqrt(total.square().mean(-1, keepdim=True) + eps) * weight, total


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def cross_entropy(logits: Tensor, labels: Tensor, z_loss: float = 1e-4) -> Tensor:
    log_total = logits.logsumexp(-1)
    picked = logits.gather(-1, labels.unsqueeze(-1)).squeeze(-1)
    return (log_total - picked + z_loss * log_total**2).mean()


def quantize(x: Tensor, scale: Tensor, most: int = 127) -> Tensor:
    """The gradient passes straight through the rounding."""
    levels = (x / scale).clamp(-most, most)
    return (levels + (levels.round() - levels).detach()) * scale


FORMULAS = (add_rms_norm, rope, swiglu, cross_entropy, quantize)


def main() -> None:
    fused_swiglu = opkiln.torch.operator(swiglu)
    fused_loss = opkiln.torch.operator(cross_entropy)

    gate, up = (torch.randn(64, 1000, requires_grad=True) for _ in range(2))
    labels = torch.randint(1000, (64,))
    loss = fused_loss(fused_swiglu(gate, up), labels)
    loss.backward()

    (expected,) = torch.autograd.grad(cross_entropy(swiglu(gate, up), labels), gate)
    torch.testing.assert_close(gate.grad, expected)
    print(f"loss {loss.item():.4f}, with the same gradient as in eager mode")


if __name__ == "__main__":
    main()

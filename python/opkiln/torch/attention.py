"""Attention with dropout, or with a mask that needs a gradient, as one operator.

For these PyTorch would trace the products and the softmax in f32, with a causal mask as a tensor
that is added. A kernel could then neither multiply in bf16 nor skip what is masked.
"""

import math
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

from opkiln.torch.dropout import draw_seed, keep_mask, threshold_for
from opkiln.torch.substitutes import is_plain

Tensor = torch.Tensor

_SETTINGS = "Tensor? mask, Tensor? seed, float p, bool is_causal, float? scale"
_library = torch.library.Library("opkiln", "FRAGMENT")
_library.define(f"attention(Tensor q, Tensor k, Tensor v, {_SETTINGS}) -> Tensor")
_library.define(
    f"attention_backward(Tensor grad, Tensor q, Tensor k, Tensor v, {_SETTINGS})"
    " -> (Tensor, Tensor, Tensor, Tensor)"
)
attention = torch.ops.opkiln.attention.default
attention_backward = torch.ops.opkiln.attention_backward.default


class _OnAten:
    """What runs where a region has no kernel."""

    def __init__(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        mask: Tensor | None,
        seed: Tensor | None,
        p: float,
        is_causal: bool,
        scale: float | None,
    ) -> None:
        wide = torch.promote_types(q.dtype, torch.float32)
        self.q = q.to(wide)
        self.k, self.v = (x.to(wide).repeat_interleave(q.size(1) // k.size(1), 1) for x in (k, v))
        self.scale = q.size(-1) ** -0.5 if scale is None else scale
        scores = self.q @ self.k.mT * self.scale
        if is_causal:
            mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
        if mask is not None:
            scores = scores.where(mask, -math.inf) if mask.dtype == torch.bool else scores + mask
        self.weights = torch.ops.aten._safe_softmax(scores, -1)
        self.kept: Tensor | float = 1.0
        if seed is not None:
            self.kept = keep_mask(seed, scores.shape, threshold_for(p)).to(wide) / (1 - p)


def _forward(q: Tensor, *rest: Any) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        parts = _OnAten(q, *rest)
        result: Tensor = (parts.weights * parts.kept) @ parts.v
    return result.to(q.dtype)


def _has_gradient(mask: Tensor | None) -> bool:
    return mask is not None and mask.dtype != torch.bool


def _backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, *rest: Any
) -> tuple[Tensor, ...]:
    with torch.autocast("cpu", enabled=False):
        parts = _OnAten(q, k, v, mask, *rest)
        weights, grad = parts.weights, grad.to(parts.q.dtype)
        of_weights = grad @ parts.v.mT * parts.kept
        of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdim=True))
        by_head = (of_scores.mT @ parts.q * parts.scale, (weights * parts.kept).mT @ grad)
        shared = (x.unflatten(1, (k.size(1), -1)).sum(2) for x in by_head)
        found = [of_scores @ parts.k * parts.scale, *shared]
    results = _describe_backward(grad, q, k, v, mask)
    found.append(
        of_scores.sum_to_size(results[-1].shape) if _has_gradient(mask) else q.new_zeros(())
    )
    return tuple(result.copy_(x) for result, x in zip(results, found, strict=True))


def _describe(q: Tensor, _k: Tensor, v: Tensor, *_: object) -> Tensor:
    return q.new_empty(*q.shape[:-1], v.size(-1))


def _describe_backward(
    _grad: Tensor, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, *_: object
) -> tuple[Tensor, ...]:
    of_mask = (
        mask.new_empty(mask.shape) if mask is not None and _has_gradient(mask) else q.new_empty(())
    )
    return *(x.new_empty(x.shape) for x in (q, k, v)), of_mask


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:5])
    ctx.settings = inputs[5:]


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    *of_operands, of_mask = attention_backward(grad, *ctx.saved_tensors, *ctx.settings)
    return *of_operands, of_mask if ctx.needs_input_grad[3] else None, None, None, None, None


_library.impl("attention", _forward, "CPU")
_library.impl("attention", _describe, "Meta")
_library.impl("attention_backward", _backward, "CPU")
_library.impl("attention_backward", _describe_backward, "Meta")
torch.library.register_autograd(attention, _differentiate, setup_context=_save, lib=_library)


def _autocast(x: Tensor) -> Tensor:
    is_cast = (
        torch.is_autocast_enabled("cpu") and x.is_floating_point() and x.dtype != torch.float64
    )
    return x.to(torch.get_autocast_dtype("cpu")) if is_cast else x


def _have_usual_shapes(q: Tensor, k: Tensor, v: Tensor, enable_gqa: bool) -> bool:
    if not q.dim() == k.dim() == v.dim() == 4 or 0 in (*q.shape, *v.shape):
        return False
    heads = q.size(1), k.size(1)
    is_grouped = enable_gqa and all(isinstance(n, int) for n in heads)
    return (
        (is_grouped or heads[0] == heads[1])
        and q.size(0) == k.size(0)
        and k.shape[:3] == v.shape[:3]
    )


def attend(
    eager_random: bool,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Checks no arguments, since PyTorch did that when Dynamo traced the call."""
    tensors = [query, key, value, *([] if attn_mask is None else [attn_mask])]
    are_numbers = isinstance(dropout_p, int | float) and isinstance(scale, int | float | None)
    draws = are_numbers and 0 < dropout_p < 1 and not eager_random
    learns_mask = (
        are_numbers and dropout_p == 0 and attn_mask is not None and attn_mask.requires_grad
    )
    if (
        (draws or learns_mask)
        and not (is_causal and attn_mask is not None)
        and all(map(is_plain, tensors))
        and _have_usual_shapes(query, key, value, enable_gqa)
    ):
        q, k, v, mask = (*map(_autocast, tensors), None)[:4]
        seed = draw_seed(query.device) if draws else None
        result: Tensor = attention(q, k, v, mask, seed, dropout_p, is_causal, scale)
        return result
    return scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )

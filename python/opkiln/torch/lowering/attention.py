"""Scaled dot-product attention, and its gradients."""

from typing import Any

import torch

from opkiln import ops
from opkiln.torch import attention as operators
from opkiln.torch.dropout import threshold_for
from opkiln.torch.lowering.call import Call, Scalar, Tensor, UnsupportedError, aten, lowers
from opkiln.torch.lowering.products import why_aten_is_faster
from opkiln.value import Value


def _settings(
    call: Call,
    operands: tuple[Tensor, Tensor, Tensor],
    dropout: Scalar,
    is_causal: bool,
    mask: Tensor | None,
    scale: Scalar | None,
) -> dict[str, Any]:
    if reason := why_aten_is_faster(call):
        raise UnsupportedError(reason)
    q, k, v = operands
    if dropout != 0 or not isinstance(scale, int | float | None):
        raise UnsupportedError("it has dropout or a dynamic scale")
    heads, shared = q.shape[1], k.shape[1]
    divides = isinstance(heads, int) and isinstance(shared, int) and shared and heads % shared == 0
    if k.shape != v.shape or q.shape[::3] != k.shape[::3] or not (divides or heads == shared):
        raise UnsupportedError("its keys and values do not match its queries")
    if mask is not None and not mask.dtype.is_floating_point:
        raise UnsupportedError("ATen refuses a mask of this dtype")
    return {"bias": None if mask is None else call.math(mask), "causal": is_causal, "scale": scale}


@lowers(aten._scaled_dot_product_flash_attention_for_cpu.default)
def attention(
    call: Call,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: Scalar = 0,
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: Scalar | None = None,
) -> tuple[Value, ...]:
    settings = _settings(call, (q, k, v), dropout_p, is_causal, attn_mask, scale)
    return ops.attention(q, k, v, **settings), ops.attention_log_sum_exp(q, k, **settings)


@lowers(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def attention_backward(
    call: Call,
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    y: Tensor,
    log_sum_exp: Tensor,
    dropout_p: Scalar,
    is_causal: bool,
    attn_mask: Tensor | None = None,
    scale: Scalar | None = None,
) -> tuple[Value, ...]:
    settings = _settings(call, (q, k, v), dropout_p, is_causal, attn_mask, scale)
    return ops.attention_grad(q, k, v, grad, y=y, log_sum_exp=log_sum_exp, **settings)[:3]


def _own_settings(
    call: Call,
    q: Tensor,
    k: Tensor,
    mask: Tensor | None,
    seed: Tensor | None,
    p: float,
    is_causal: bool,
    scale: float | None,
) -> dict[str, Any]:
    settings: dict[str, Any] = {"causal": is_causal, "scale": scale}
    if mask is not None:
        settings |= {"mask": mask} if mask.dtype == torch.bool else {"bias": call.math(mask)}
    if seed is not None:
        draws = ops.random_bits(seed, [*q.shape[:-1], k.shape[-2]])
        keeps = draws >= call.convert(threshold_for(p), torch.uint32)
        settings["dropout"] = ops.select(keeps, call.math(1 / (1 - p)), 0)
    return settings


@lowers(operators.attention)
def own_attention(call: Call, q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> Value:
    return ops.attention(q, k, v, **_own_settings(call, q, k, *rest))


@lowers(operators.attention_backward)
def own_attention_backward(
    call: Call, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *rest: Any
) -> tuple[Value, ...]:
    return ops.attention_grad(q, k, v, grad, **_own_settings(call, q, k, *rest))

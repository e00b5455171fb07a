"""Tensors that depend on no other's contents."""

import torch

from opkiln import ops
from opkiln.torch.dropout import keep_mask
from opkiln.torch.lowering.call import Call, Scalar, Tensor, aten, cast, lowers
from opkiln.value import Value


@lowers(
    aten._efficientzerotensor.default,
    aten.zeros.default,
    aten.zeros_like.default,
    aten.new_zeros.default,
    # These are about to be overwritten, and any contents will do.
    aten.new_empty.default,
    aten.new_empty_strided.default,
)
def zeros(call: Call, *_: object) -> Value:
    return ops.fill(call.shape, 0)


@lowers(aten.ones.default, aten.ones_like.default, aten.new_ones.default)
def ones(call: Call, *_: object) -> Value:
    return ops.fill(call.shape, 1)


@lowers(
    aten.full.default, aten.full_like.default, aten.new_full.default, aten.scalar_tensor.default
)
def full(call: Call, *arguments: Scalar) -> Value:
    return ops.broadcast(call.convert(arguments[-1], call.dtype), call.shape)


@lowers(aten.arange.default)
def arange(call: Call, _end: Scalar) -> Value:
    return ops.iota(call.shape)


@lowers(aten.arange.start, aten.arange.start_step)
def arange_from(call: Call, start: Scalar, _end: Scalar, step: Scalar = 1) -> Value:
    wide = torch.float64 if call.dtype.is_floating_point else torch.int64
    return call.convert(start, wide) + cast(ops.iota(call.shape), wide) * call.convert(step, wide)


@lowers(keep_mask)
def dropout_mask(call: Call, seed: Tensor, _shape: object, threshold: Scalar) -> Value:
    return ops.random_bits(seed, call.shape) >= call.convert(threshold, torch.uint32)

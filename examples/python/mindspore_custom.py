"""A MindSpore operator from a Python function, with a derived gradient."""

from typing import Any

import mindspore

import opkiln
import opkiln.mindspore
from opkiln import ops


def softplus(x: Any) -> Any:
    return ops.maximum(x, 0) + ops.log1p(ops.exp(-abs(x)))


def same_shape(x: Any, *_: Any) -> Any:
    return x


graph = opkiln.trace(softplus, "f32[n]")
gradient = opkiln.mindspore.custom(opkiln.grad(graph), out_shape=same_shape)


def bprop(x: Any, _y: Any, dy: Any) -> Any:
    return (gradient(x, dy),)


operator = opkiln.mindspore.custom(graph, out_shape=same_shape, bprop=bprop)


def total(x: Any) -> Any:
    return operator(x).sum()


x = mindspore.Tensor([-1, 0, 1], mindspore.float32)
for function in (total, mindspore.jit(total)):
    value, slope = mindspore.value_and_grad(function)(x)
    print(value, *slope)

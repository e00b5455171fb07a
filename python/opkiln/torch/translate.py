"""Writes FX nodes as statements of a request."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.fx.node import map_arg

from opkiln.torch.alike_sizes import alike_sizes
from opkiln.torch.devices import placement_refusal
from opkiln.torch.layout import DTYPES, MAX_RANK, dense_order
from opkiln.torch.lowering.call import (
    LOWERINGS,
    VIEWS,
    Call,
    Scalar,
    Tensor,
    UnsupportedError,
    aten,
    cast,
    renamed,
)
from opkiln.torch.sizes import Dimensions, EqualSizes
from opkiln.value import Scope, Value

# What these say is in the results' metadata too.
_RESULT_OPTIONS = ("device", "dtype", "layout", "memory_format", "pin_memory")


def is_tensor(node: Node) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)


def is_item(node: Node) -> bool:
    """Whether it picks one of an operator's results."""
    return node.target is operator.getitem


def source_of(node: Node) -> Node:
    """The first argument: what a view is of, or an item is from."""
    source = node.args[0]
    assert isinstance(source, Node)
    return source


def argument_of(node: Node, position: int, name: str) -> Any:
    """None if it was left to its default."""
    return node.args[position] if position < len(node.args) else node.kwargs.get(name)


def results_of(node: Node) -> list[Any]:
    """None stands for a result that was not asked for."""
    value = node.meta.get("val")
    return list(value) if isinstance(value, tuple | list) else [value]


def device_of(node: Node) -> torch.device:
    """Of a node that a kernel can compute."""
    results = results_of(source_of(node) if is_item(node) else node)
    device: torch.device = next(result for result in results if result is not None).device
    return device


def translate(
    node: Node,
    dimensions: Dimensions,
    value_of: Callable[[Node], Value],
    declare_scalar: Callable[[Scalar, torch.dtype], Value],
) -> list[Value | None]:
    """A value for each of the node's results. Raises UnsupportedError."""

    results = results_of(node)
    present = [result for result in results if result is not None]
    operands = [argument.meta["val"] for argument in node.all_input_nodes if is_tensor(argument)]
    sizes = EqualSizes(dimensions, present + operands, alike_sizes(node, present[0], operands))

    def operand(argument: Node) -> Any:
        if not is_tensor(argument):
            return argument
        traced = argument.meta["val"]
        shape = sizes.extents(traced.shape)
        value = renamed(value_of(argument), dimensions.extents(traced.shape), shape)
        return Tensor(value, traced.dtype, shape, traced)

    def finish(value: Value, result: torch.Tensor) -> Value:
        value = renamed(value, sizes.extents(result.shape), dimensions.extents(result.shape))
        # A cast to a half type always rounds, so each operator rounds as it does in eager mode.
        return value if node.target in VIEWS else cast(value, result.dtype)

    kwargs = {key: value for key, value in node.kwargs.items() if key not in _RESULT_OPTIONS}
    args, kwargs = map_arg((node.args, kwargs), operand)
    lowered = LOWERINGS[node.target](Call(present, sizes, declare_scalar), *args, **kwargs)
    pairs = zip([lowered] if isinstance(lowered, Value) else lowered, results, strict=True)
    return [None if result is None else finish(value, result) for value, result in pairs]


def refusal(node: Node) -> str | None:
    """Why no kernel can compute this node, if none can."""
    if node.target not in LOWERINGS:
        return "opkiln has no such operator"
    if node.meta.get("unbacked_bindings"):
        return "the size of its result depends on data"
    results = [result for result in results_of(node) if result is not None]
    operands = [argument.meta.get("val") for argument in node.all_input_nodes]
    if not results or any(operand is None for operand in operands):
        return "the types of its operands or results are unknown"
    tensors = [operand for operand in operands if isinstance(operand, torch.Tensor)]
    if reason := placement_refusal(results, tensors):
        return reason
    for tensor in results + tensors:
        if reason := _tensor_refusal(tensor):
            return reason
    # Sizes that only a runtime assertion makes equal are spelt differently, so do not broadcast.
    if len(free_unbacked_symbols([x.shape for x in results + tensors])) > 1:
        return "it has several sizes that depend on data"
    is_allocated = node.target not in VIEWS and node.target is not aten.copy_.default
    if is_allocated and any(dense_order(result) is None for result in results):
        return "its result has gaps in memory"

    with Scope().entered() as scope:
        placeholder = Value(scope, "x")
        try:
            translate(node, Dimensions(), lambda _: placeholder, lambda *_: placeholder)
        except UnsupportedError as error:
            return str(error)
    return None


def _tensor_refusal(tensor: torch.Tensor) -> str | None:
    if tensor.dtype not in DTYPES:
        return f"it has the dtype {tensor.dtype}"
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_neg():
        return "it has a sparse, nested or negated tensor"
    if tensor.dim() > MAX_RANK:
        return f"it has more than {MAX_RANK} axes"
    return None

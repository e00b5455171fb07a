"""One region as a request, with what its launch and its fallback need."""

from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch.fx import Node

from opkiln import graph, ops
from opkiln.torch.aliases import written_by
from opkiln.torch.dependencies import Dependencies, Role
from opkiln.torch.layout import DTYPES, dense_order, inverse, is_identity, strides_in_order
from opkiln.torch.lowering.call import VIEWS, Scalar
from opkiln.torch.sizes import Dimensions
from opkiln.torch.translate import device_of, is_item, is_tensor, source_of, translate
from opkiln.value import Extent, Scope, Value

_NAMED_OPERATORS = 4
_MINOR_OPERATORS = ("add", "sub", "mul", "div", "clone", "copy", "to_copy", "full", "arange")


@dataclass(frozen=True)
class TensorInput:
    node: Node
    order: list[int] | None  # Of its axes in memory, if it is dense.
    is_assigned: bool  # Then the kernel takes a dense one with its axes in that order.


@dataclass(frozen=True)
class DimensionInput:
    """Tells the kernel a dimension that is no tensor's whole extent."""

    expression: sympy.Expr


Input = TensorInput | DimensionInput | Scalar


@dataclass
class Region:
    nodes: list[Node]  # With the views and generated tensors that it repeats, in the graph's order.
    outputs: list[Node]
    device: torch.device
    inputs: list[Input] = field(default_factory=list)
    request: graph.Graph = field(default_factory=lambda: graph.Graph(""))

    def operands(self) -> list[Node]:
        """Everything outside that its nodes use."""
        inside = set(self.nodes)
        used = (argument for node in self.nodes for argument in node.all_input_nodes)
        return [argument for argument in dict.fromkeys(used) if argument not in inside]

    def name(self) -> str:
        """For profilers, such as "opkiln::addmm_gelu"."""
        calls = (x.target for x in self.nodes if x.target not in VIEWS and not is_item(x))
        operators = sorted(dict.fromkeys(calls), key=_insignificance)
        names = dict.fromkeys(map(_short_name, operators))
        return "opkiln::" + "_".join(list(names)[:_NAMED_OPERATORS])


def _short_name(operator: Any) -> str:
    return str(operator).split(".")[1].strip("_").removeprefix("native_")


def _insignificance(operator: Any) -> tuple[bool, bool]:
    return _short_name(operator) in _MINOR_OPERATORS, torch.Tag.pointwise in operator.tags


def build_region(members: list[Node], outputs: list[Node], dependencies: Dependencies) -> Region:
    assigned = {target for node in members for target in written_by(node)}
    region = Region(_with_repeated(members, assigned, dependencies), outputs, device_of(members[0]))
    with Scope().entered() as scope:
        _RequestWriter(region, assigned).write()
    region.request = graph.finish(scope)
    return region


def _with_repeated(
    members: list[Node], assigned: set[Node], dependencies: Dependencies
) -> list[Node]:
    """A view of an outside tensor comes in with its strides, unless the kernel writes to that."""
    inside = set(members)
    pending = list(members)
    while pending:
        for argument in pending.pop().all_input_nodes:
            base = dependencies.base_of(argument)
            is_view = dependencies.roles[argument] == Role.VIEW
            is_repeated = dependencies.is_generated(base) or (
                is_view and (base in inside or base in assigned)
            )
            if is_repeated and argument not in inside:
                inside.add(argument)
                pending.append(argument)
    return sorted(inside)


class _RequestWriter:
    def __init__(self, region: Region, assigned: set[Node]) -> None:
        self._region = region
        self._assigned = assigned
        self._dimensions = Dimensions()
        self._known: set[Extent] = set()  # The extents that a launch can read.
        self._values: dict[Node, list[Value | None]] = {}
        self._stored: dict[Node, Value] = {}

    def write(self) -> None:
        for node in self._region.nodes:
            if is_item(node):
                index = node.args[1]
                assert isinstance(index, int)
                self._values[node] = [self._values[source_of(node)][index]]
                continue
            self._values[node] = translate(node, self._dimensions, self._value, self._scalar)
            for target in written_by(node):
                graph.assign(self._stored[target], _as_stored(self._value(node), target))
                self._values[target] = self._values[node]
        for i, node in enumerate(self._region.outputs):
            graph.declare_output(f"y{i}", _as_stored(self._value(node), node))
        for expression, name in self._dimensions.names.items():
            if name not in self._known:
                self._declare(DimensionInput(expression), f"bool[{name}] strides [0]")

    def _value(self, node: Node) -> Value:
        if node not in self._values:
            self._values[node] = [self._tensor(node)]
        value = self._values[node][0]
        assert value is not None
        return value

    def _scalar(self, number: Scalar, dtype: torch.dtype) -> Value:
        return self._declare(number, DTYPES[dtype])

    def _tensor(self, node: Node) -> Value:
        assert is_tensor(node)
        meta = node.meta["val"]
        shape, order = self._dimensions.extents(meta.shape), dense_order(meta)
        given = TensorInput(node, order, node in self._assigned)
        if order is not None and given.is_assigned:
            stored = self._declare(given, self._type(meta.dtype, [shape[axis] for axis in order]))
            self._stored[node] = stored
            # A copy of the value, since the input's name will mean the new contents.
            return ops.transpose(stored, inverse(order)) if order else ops.reshape(stored, [])
        if order is None:
            moving = zip(shape, meta.stride(), strict=True)
            strides = [0 if n == 1 else self._dimensions.stride(stride) for n, stride in moving]
        else:
            strides = [] if is_identity(order) else strides_in_order(shape, order)
        text = self._type(meta.dtype, shape) + (
            f" strides {self._list(strides)}" if strides else ""
        )
        if not given.is_assigned:
            return self._declare(given, text)
        self._stored[node] = self._declare(given, text)
        return ops.reshape(self._stored[node], shape)

    def _type(self, dtype: torch.dtype, shape: list[Extent]) -> str:
        self._known.update(shape)
        return DTYPES[dtype] + self._list(shape)

    def _list(self, extents: list[Extent]) -> str:
        return Scope.current().spell(extents)

    def _declare(self, given: Input, type_text: str) -> Value:
        self._region.inputs.append(given)
        return graph.declare_input(f"x{len(self._region.inputs) - 1}", type_text)


def _as_stored(value: Value, like: Node) -> Value:
    order = dense_order(like.meta["val"])
    return value if order is None or is_identity(order) else ops.transpose(value, order)

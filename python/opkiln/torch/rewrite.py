"""Replaces each region of a graph with a call."""

import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.fx import Graph, GraphModule, Node, Proxy
from torch.fx.proxy import GraphAppendingTracer
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from opkiln.torch.aliases import owner_of, written_by
from opkiln.torch.dependencies import Dependencies, Role
from opkiln.torch.layout import dense_order
from opkiln.torch.partition import partition
from opkiln.torch.region import DimensionInput, Region, build_region
from opkiln.torch.translate import source_of

Runner = Callable[..., Any]


def rewrite(
    module: GraphModule, dependencies: Dependencies, runner_for: Callable[[Region], Runner]
) -> Graph:
    groups = partition(dependencies)
    stored = _stored_values(groups, dependencies)
    returned = {owner_of(node) for node in module.graph.output_node().all_input_nodes}
    rewriter = _Rewriter(dependencies)
    for nodes in groups:
        if dependencies.roles[nodes[0]] != Role.FUSED:
            rewriter.copy(nodes[0])
            continue
        kept = {value: x for value, x in _kept_in_inputs(nodes).items() if value not in returned}
        outputs = [x for x in nodes if x in stored and x not in kept and not written_by(x)]
        if outputs or any(map(written_by, nodes)):
            region = build_region(nodes, outputs, dependencies)
            rewriter.call(region, runner_for(region), kept)
    return rewriter.graph


def _stored_values(groups: list[list[Node]], dependencies: Dependencies) -> set[Node]:
    """The values that something outside their own group reads."""
    stored = set()
    for nodes in groups:
        is_region = dependencies.roles[nodes[0]] == Role.FUSED
        read = {dependencies.base_of(arg) for node in nodes for arg in node.all_input_nodes}
        stored |= {
            base
            for base in read.difference(nodes)
            if not (is_region and dependencies.is_generated(base))
        }
    return stored


def _kept_in_inputs(nodes: list[Node]) -> dict[Node, Node]:
    """The values that a region writes to an input of their own type and layout, with that input."""
    kept = {}
    for write in filter(written_by, nodes):
        target, value = write.args[:2]
        assert isinstance(target, Node)
        if isinstance(value, Node) and value in nodes:
            a, b = target.meta["val"], value.meta["val"]
            if (a.dtype, str(a.shape), dense_order(a)) == (b.dtype, str(b.shape), dense_order(b)):
                kept[value] = target
    return kept


def _traced(rounding: Callable[[float], int]) -> Callable[[Proxy, torch.dtype], Proxy]:
    return lambda number, _dtype: number.tracer.create_proxy(
        "call_function", rounding, (number,), {}
    )


class _SizeArithmetic(PythonReferenceAnalysis):
    """Adds rounding, which Python's own functions cannot do to a Proxy."""

    ceil_to_int = staticmethod(_traced(math.ceil))
    floor_to_int = staticmethod(_traced(math.floor))
    trunc_to_int = staticmethod(_traced(math.trunc))
    round_to_int = staticmethod(_traced(round))


class _Rewriter:
    def __init__(self, dependencies: Dependencies) -> None:
        self.graph = Graph()
        self._dependencies = dependencies
        self._copies: dict[Node, Node] = {}
        # Where a run can read each symbolic size: a node, and how to get there from its value.
        self._sizes: dict[sympy.Expr, tuple[Node, Callable[[Any], Any]]] = {}

    def copy(self, node: Node) -> Node:
        if node not in self._copies:
            self._define(node, self.graph.node_copy(node, self.copy))
        return self._copies[node]

    def call(self, region: Region, runner: Runner, kept: dict[Node, Node]) -> None:
        arguments = [self.copy(node) for node in region.operands()]
        dimensions = (given for given in region.inputs if isinstance(given, DimensionInput))
        arguments += [self._evaluate(dimension.expression) for dimension in dimensions]
        results = self.graph.call_function(runner, tuple(arguments))
        for i, node in enumerate(region.outputs):
            self._define(node, self.graph.call_function(operator.getitem, (results, i)))
        for node in filter(written_by, region.nodes):
            self._copies[node] = self._copies[source_of(node)]
        self._copies.update({value: self._copies[target] for value, target in kept.items()})

    def _define(self, node: Node, copy: Node) -> None:
        self._copies[node] = copy
        value = node.meta.get("val")
        if isinstance(value, torch.SymInt):
            self._sizes[value.node.expr] = (copy, lambda number: number)
        elif isinstance(value, torch.Tensor) and value.layout == torch.strided:
            for method in ("stride", "size"):
                for axis, size in enumerate(getattr(value, method)()):
                    if isinstance(size, torch.SymInt):
                        self._sizes.setdefault(
                            size.node.expr, (copy, operator.methodcaller(method, axis))
                        )

    def _evaluate(self, expression: sympy.Expr) -> Any:
        tracer = GraphAppendingTracer(self.graph)

        def read(known: sympy.Expr) -> Any:
            node, accessor = self._sizes[known]
            return accessor(Proxy(node, tracer))

        if expression in self._sizes:
            return read(expression).node
        symbols = {symbol: read(symbol) for symbol in expression.free_symbols}
        return sympy_interp(_SizeArithmetic, symbols, expression).node

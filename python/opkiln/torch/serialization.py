"""Pickles FX graphs and PyTorch's operators.

FX's own pickles hold source code, which is traced again on loading. That is slow, and fails for
control flow.
"""

import functools
import io
import operator
import pickle
import pkgutil
import sys
import types
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch.fx import Graph, GraphModule, Node
from torch.fx.graph import CodeGen
from torch.fx.node import map_aggregate, map_arg


@dataclass(frozen=True, slots=True)
class NodeIndex:
    index: int


@dataclass(frozen=True)
class StoredGraph:
    """A graph without its metadata, which would keep fake tensors alive."""

    nodes: list[tuple[str, Any, Any, Any]]  # Each one's op, target, args and kwargs.
    attributes: dict[str, Any]

    @staticmethod
    def of(module: GraphModule) -> "StoredGraph":
        return StoredGraph.of_graph(module.graph, module)

    @staticmethod
    def of_graph(graph: Graph, module: GraphModule) -> "StoredGraph":
        """`module` has the attributes that the graph reads."""
        names = (node.target for node in graph.nodes if node.op in ("get_attr", "call_module"))
        attributes = {name: operator.attrgetter(name)(module) for name in names}
        return StoredGraph(_listed(graph.find_nodes(op="placeholder"), graph.nodes), attributes)

    @staticmethod
    def of_part(inputs: Sequence[Node], nodes: list[Node], outputs: list[Node]) -> "StoredGraph":
        return StoredGraph(_listed(inputs, nodes, outputs), {})

    def to_module(self, codegen: CodeGen | None = None) -> GraphModule:
        graph = Graph()
        graph.set_codegen(codegen or CodeGen())
        made: list[Node] = []

        def resolve(argument: Any) -> Any:
            return made[argument.index] if isinstance(argument, NodeIndex) else argument

        for op, target, args, kwargs in self.nodes:
            args, kwargs = map_aggregate((args, kwargs), resolve)
            made.append(graph.create_node(op, target, args, kwargs))
        return GraphModule(self.attributes, graph)


def _listed(
    inputs: Sequence[Node], nodes: Iterable[Node], outputs: list[Node] | None = None
) -> list[tuple[str, Any, Any, Any]]:
    indices: dict[Node, Any] = {node: NodeIndex(i) for i, node in enumerate(inputs)}
    listed: list[tuple[str, Any, Any, Any]] = [
        ("placeholder", f"x{i}", (), {}) for i in range(len(inputs))
    ]
    for node in nodes:
        if node.op != "placeholder":
            indices[node] = NodeIndex(len(listed))
            args, kwargs = map_arg((node.args, node.kwargs), indices.__getitem__)
            listed.append((node.op, node.target, args, dict(kwargs)))
    if outputs is not None:
        listed.append(("output", "output", ([indices[node] for node in outputs],), {}))
    return listed


@functools.cache
def find_operator(name: str) -> Any:
    return operator.attrgetter(name)(torch.ops)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, GraphModule):
            return StoredGraph.to_module, (StoredGraph.of(value),)
        if isinstance(value, OpOverload | OpOverloadPacket):
            return find_operator, (str(value),)
        if isinstance(value, HigherOrderOperator):
            return find_operator, (f"higher_order.{value.__name__}",)
        # Such as max_pool2d, which a factory makes under another qualified name.
        if isinstance(value, types.FunctionType) and "<locals>" in value.__qualname__:
            name = f"{value.__module__}:{value.__name__}"
            if getattr(sys.modules.get(value.__module__), value.__name__, None) is value:
                return pkgutil.resolve_name, (name,)
        return NotImplemented


def dumps(value: object, *, canonical: bool = False) -> bytes:
    """A canonical pickle does not record which of two equal objects are the same object."""
    file = io.BytesIO()
    pickler = _Pickler(file, pickle.HIGHEST_PROTOCOL)
    pickler.fast = canonical
    pickler.dump(value)
    return file.getvalue()

"""Which operators were fused, which were not, and why."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch.fx import Graph, Node

from opkiln.torch.dependencies import Dependencies, Role, is_library_call
from opkiln.torch.lowering.products import LEFT_TO_ATEN
from opkiln.torch.translate import is_item, results_of

_LIBRARY_CALL = "this is left to ATen's own library"
_BY_DESIGN = (_LIBRARY_CALL, *LEFT_TO_ATEN)


class Row(NamedTuple):
    operator: str  # Such as "aten.add.Tensor".
    nodes: int
    is_fused: bool
    reason: str  # Why not.


@dataclass
class RegionStatus:
    operators: Counter[str]
    missing_kernel: str | None = None
    refused_launch: str | None = None


@dataclass(frozen=True)
class Report:
    """Views, and arithmetic on sizes, cost nothing and are not counted."""

    graphs: int
    regions: int
    rows: list[Row]

    @property
    def fused_share(self) -> float:
        """Of all nodes but those left to ATen by design, such as convolutions and attention."""
        total = sum(row.nodes for row in self.rows if row.reason not in _BY_DESIGN)
        return sum(row.nodes for row in self.rows if row.is_fused) / total if total else 1

    def __str__(self) -> str:
        width = max((len(row.operator) for row in self.rows), default=0)
        head = (
            f"opkiln: {self.graphs} graphs, {self.regions} regions, "
            f"{self.fused_share:.1%} of fusible nodes fused"
        )
        lines = (
            f"{row.nodes:6} {row.operator:{width}}  {'fused' if row.is_fused else row.reason}"
            for row in self.rows
        )
        return "\n".join([head, *lines])


@dataclass
class GraphRecord:
    """It outlives the graph, and so holds none of its nodes."""

    unfused: Counter[tuple[str, str]]  # By operator and reason.
    regions: list[RegionStatus] = field(default_factory=list)

    @staticmethod
    def before_fusion(dependencies: Dependencies) -> "GraphRecord":
        return GraphRecord(_count_unfused(dependencies.refusals.items()))

    @staticmethod
    def unfused_graph(graph: Graph, reason: str) -> "GraphRecord":
        calls = (node for node in graph.nodes if node.op.startswith("call_"))
        return GraphRecord(_count_unfused((node, reason) for node in calls))

    def add_region(self, nodes: list[Node], dependencies: Dependencies) -> RegionStatus:
        roles = dependencies.roles
        fused = (node for node in nodes if roles[node] == Role.FUSED and not is_item(node))
        self.regions.append(RegionStatus(Counter(str(node.target) for node in fused)))
        return self.regions[-1]


records: list[GraphRecord] = []


def report() -> Report:
    """On every graph that this process has compiled, as they run now."""
    return summarise(records)


def clear_report() -> None:
    records.clear()


def summarise(graphs: list[GraphRecord]) -> Report:
    counts: Counter[tuple[str, str]] = Counter()
    for graph in graphs:
        counts += graph.unfused
        for region in graph.regions:
            reason = region.missing_kernel or region.refused_launch or ""
            counts.update({(name, reason): n for name, n in region.operators.items()})
    rows = [Row(name, n, not reason, reason) for (name, reason), n in counts.items()]
    rows.sort(key=lambda row: (row.reason, -row.nodes, row.operator))
    return Report(len(graphs), sum(len(graph.regions) for graph in graphs), rows)


def _count_unfused(reasons: Iterable[tuple[Node, str]]) -> Counter[tuple[str, str]]:
    return Counter(
        (_name_of(node), _LIBRARY_CALL if is_library_call(node) else reason)
        for node, reason in reasons
        if _computes_tensors(node)
    )


def _name_of(node: Node) -> str:
    """Dynamo's graphs call Python functions and methods, where traced ones call ATen."""
    is_aten = isinstance(node.target, torch._ops.OpOverload)
    return str(node.target if is_aten else getattr(node.target, "__name__", node.target))


def _computes_tensors(node: Node) -> bool:
    is_view = isinstance(node.target, torch._ops.OpOverload) and node.target.is_view
    results = [*results_of(node), node.meta.get("example_value")]
    return not is_view and any(isinstance(result, torch.Tensor) for result in results)

"""Which operators were fused, which were not, and why."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch.fx import Node

from opkiln.torch.dependencies import Dependencies, Role, is_library_call
from opkiln.torch.translate import is_item, results_of

_BY_DESIGN = "matrix products, convolutions and attention are left to ATen"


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
        """Of all nodes but matrix products, convolutions and attention."""
        total = sum(row.nodes for row in self.rows if row.reason != _BY_DESIGN)
        return sum(row.nodes for row in self.rows if row.is_fused) / total if total else 1

    def __str__(self) -> str:
        width = max((len(row.operator) for row in self.rows), default=0)
        head = (
            f"opkiln: {self.graphs} graphs, {self.regions} regions, "
            f"{self.fused_share:.1%} of memory-bound nodes fused"
        )
        lines = (
            f"{row.nodes:6} {row.operator:{width}}  {'fused' if row.is_fused else row.reason}"
            for row in self.rows
        )
        return "\n".join([head, *lines])


class GraphRecord:
    def __init__(self, dependencies: Dependencies) -> None:
        self.regions: list[RegionStatus] = []
        self.unfused = Counter(
            (str(node.target), _BY_DESIGN if is_library_call(node) else reason)
            for node, reason in dependencies.refusals.items()
            if _computes_tensors(node)
        )
        self._roles = dependencies.roles

    def add_region(self, nodes: list[Node]) -> RegionStatus:
        fused = (node for node in nodes if self._roles[node] == Role.FUSED and not is_item(node))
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


def _computes_tensors(node: Node) -> bool:
    is_view = isinstance(node.target, torch._ops.OpOverload) and node.target.is_view
    return not is_view and any(isinstance(result, torch.Tensor) for result in results_of(node))

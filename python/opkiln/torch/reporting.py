"""Which operators were fused, which were not, and why."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch
from torch.fx import Graph, Node

from opkiln import relay
from opkiln.settings import Settings
from opkiln.torch.dependencies import Dependencies, Role, is_library_call
from opkiln.torch.lowering.products import LEFT_TO_ATEN
from opkiln.torch.options import Options
from opkiln.torch.translate import is_item, results_of

_LIBRARY_CALL = "this is left to ATen's own library"
_BY_DESIGN = (_LIBRARY_CALL, *LEFT_TO_ATEN)
_FRAME = re.compile(r'^ *File "(.*)", line (\d+)', re.MULTILINE)
_PYTORCH = f"{Path(torch.__file__).parent}/"
_SHOWN_LINES = 3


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
    lines: list[str] = field(default_factory=list)  # Where the model calls its operators.

    def state(self) -> str:
        """The field of a job's summary that counts its nodes."""
        if self.missing_kernel:
            return "nodes_without_kernel"
        return "nodes_of_refused_launches" if self.refused_launch else "fused_nodes"


@dataclass(frozen=True)
class Report:
    """Views, and arithmetic on sizes, cost nothing and are not counted."""

    graphs: int
    regions: int
    rows: list[Row]
    lines: dict[Row, list[str]]  # Where the model calls what was not fused, as "file:line".

    @property
    def fused_share(self) -> float:
        """Of all nodes but those left to ATen by design, such as matrix products on a GPU.

        It is 0 if there are none.
        """
        total = self._fusible_nodes
        return sum(row.nodes for row in self.rows if row.is_fused) / total if total else 0

    @property
    def _fusible_nodes(self) -> int:
        return sum(row.nodes for row in self.rows if row.reason not in _BY_DESIGN)

    def __str__(self) -> str:
        width = max((len(row.operator) for row in self.rows), default=0)
        fused = f"{self.fused_share:.1%} of fusible nodes fused"
        share = fused if self._fusible_nodes else "no fusible nodes"
        head = f"opkiln: {self.graphs} graphs, {self.regions} regions, {share}"
        lines = (f"{row.nodes:6} {row.operator:{width}}  {self._outcome(row)}" for row in self.rows)
        return "\n".join([head, *lines])

    def _outcome(self, row: Row) -> str:
        lines = self.lines.get(row, [])
        shown = lines[:_SHOWN_LINES] + ["..."] * (len(lines) > _SHOWN_LINES)
        return (row.reason or "fused") + (f" ({', '.join(shown)})" if shown else "")


@dataclass
class GraphRecord:
    """It outlives the graph, and so holds none of its nodes."""

    # Both by operator and reason.
    unfused: Counter[tuple[str, str]] = field(default_factory=Counter)
    lines: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    regions: list[RegionStatus] = field(default_factory=list)
    is_traced: bool = True

    @staticmethod
    def unfused_graph(graph: Graph, reason: str) -> "GraphRecord":
        record = GraphRecord(is_traced=False)
        record.add_unfused((node, reason) for node in graph.nodes if node.op.startswith("call_"))
        return record

    def add_unfused(self, reasons: Iterable[tuple[Node, str]]) -> None:
        for node, reason in reasons:
            if _computes_tensors(node):
                kind = _name_of(node), _LIBRARY_CALL if is_library_call(node) else reason
                self.unfused[kind] += 1
                if line := source_line(node):
                    self.lines.setdefault(kind, []).append(line)

    def move_lines(self, moved: Mapping[str | None, str | None]) -> None:
        """The model's files may have been edited since a cached record was made."""
        for lines in (*self.lines.values(), *(region.lines for region in self.regions)):
            lines[:] = filter(None, map(moved.get, lines))

    def add_region(self, nodes: list[Node], dependencies: Dependencies) -> RegionStatus:
        roles = dependencies.roles
        fused = [node for node in nodes if roles[node] == Role.FUSED and not is_item(node)]
        lines = list(dict.fromkeys(filter(None, map(source_line, fused))))
        self.regions.append(RegionStatus(Counter(str(node.target) for node in fused), lines=lines))
        return self.regions[-1]


records: list[GraphRecord] = []


def add(record: GraphRecord, options: Options) -> None:
    records.append(record)
    send_summary(options.client.settings)
    if options.prints_report:
        print(summarise([record]), file=sys.stderr)


def send_summary(settings: Settings) -> None:
    """Only counts leave the machine, since a reason may quote the model's source."""
    if not settings.job:
        return
    counts: Counter[str] = Counter()
    for graph in records:
        nodes = sum(n for (_, reason), n in graph.unfused.items() if reason not in _BY_DESIGN)
        counts["unsupported_nodes" if graph.is_traced else "nodes_of_untraced_graphs"] += nodes
        counts["unfused_regions"] += not graph.is_traced
        for region in graph.regions:
            state = region.state()
            counts[state] += region.operators.total()
            counts.update(regions=1, unfused_regions=int(state != "fused_nodes"))
    relay.report_fusion(settings, counts)


def report() -> Report:
    """On every graph that this process has compiled, as they run now."""
    return summarise(records)


def clear_report() -> None:
    records.clear()


def summarise(graphs: list[GraphRecord]) -> Report:
    counts: Counter[tuple[str, str]] = Counter()
    lines: dict[tuple[str, str], list[str]] = defaultdict(list)
    for graph in graphs:
        counts += graph.unfused
        for kind, found in graph.lines.items():
            lines[kind] += found
        for region in graph.regions:
            reason = region.missing_kernel or region.refused_launch or ""
            counts.update({(name, reason): n for name, n in region.operators.items()})
    rows = [Row(name, n, not reason, reason) for (name, reason), n in counts.items()]
    rows.sort(key=lambda row: (row.reason, -row.nodes, row.operator))
    by_row = {
        row: list(dict.fromkeys(found))
        for row in rows
        if (found := lines[row.operator, row.reason])
    }
    return Report(len(graphs), sum(len(graph.regions) for graph in graphs), rows, by_row)


def source_line(node: Node) -> str | None:
    """The innermost call that is not in PyTorch itself."""
    frames = _FRAME.findall(node.stack_trace or "")
    outside = (f"{file}:{line}" for file, line in reversed(frames) if not file.startswith(_PYTORCH))
    return next(outside, None)


def _name_of(node: Node) -> str:
    """Dynamo's graphs call Python functions and methods, where traced ones call ATen."""
    is_aten = isinstance(node.target, torch._ops.OpOverload)
    return str(node.target if is_aten else getattr(node.target, "__name__", node.target))


def _computes_tensors(node: Node) -> bool:
    is_view = isinstance(node.target, torch._ops.OpOverload) and node.target.is_view
    results = [*results_of(node), node.meta.get("example_value")]
    return not is_view and any(isinstance(result, torch.Tensor) for result in results)

"""Cuts a graph into the largest regions that one launch can compute, and orders what results."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator

from torch.fx import Node

from opkiln.torch.aliases import written_by
from opkiln.torch.dependencies import Dependencies, Role
from opkiln.torch.scores import score_nodes
from opkiln.torch.translate import device_of, is_item, is_tensor, source_of

# Keeps a request well inside the server's limit, and a batch's compiles short enough to balance.
_MAX_NODES = 256
# Two readers of a smaller tensor gain nothing from sharing a pass over it.
_MIN_SHARED_ELEMENTS = 4096
_DYNAMIC_EXTENT = 128


class Group:
    """A region, or one node that is not fused."""

    def __init__(self, node: Node) -> None:
        self.nodes = [node]
        self.before: set[Group] = set()
        self.after: set[Group] = set()

    def reaches_through_another(self, goal: "Group") -> bool:
        seen = self.after - {goal}
        pending = list(seen)
        while pending:
            group = pending.pop()
            if goal in group.after:
                return True
            pending += group.after - seen
            seen |= group.after
        return False


def partition(dependencies: Dependencies) -> list[list[Node]]:
    """The nodes of each group, but no views, in an order in which the groups can run."""
    partitioner = _Partitioner(dependencies)
    for node in dependencies.nodes:
        if dependencies.roles[node] != Role.VIEW:
            partitioner.add(node)
    partitioner.join_small_regions()
    return list(partitioner.in_order())


class _Partitioner:
    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies
        self._groups: dict[Node, Group] = {}
        self._last_reader: dict[Node, Node] = {}
        self._scores = score_nodes(dependencies.nodes)

    def add(self, node: Node) -> None:
        group = self._groups[node] = Group(node)
        for earlier in self._dependencies.before[node]:
            group.before.add(self._groups[earlier])
            self._groups[earlier].after.add(group)
        if self._dependencies.roles[node] != Role.FUSED:
            return
        if is_item(node):
            self._merge(self._groups[source_of(node)], group)
            return
        for partner in self._partners(node):
            self._try_to_merge(partner, node)

    def join_small_regions(self) -> None:
        """Joins those that cost less than their launch, such as updates of a norm's statistics."""
        firsts = [node for node, group in self._groups.items() if group.nodes[0] is node]
        small = [node for node in firsts if self._is_small_region(self._groups[node])]
        for earlier, later in itertools.pairwise(small):
            self._try_to_merge(earlier, later)

    def _is_small_region(self, group: Group) -> bool:
        first = group.nodes[0]
        if self._dependencies.roles[first] != Role.FUSED or self._dependencies.is_generated(first):
            return False
        tensors = (x for node in group.nodes for x in (node, *node.all_input_nodes))
        return all(_elements(x) < _MIN_SHARED_ELEMENTS for x in tensors)

    def _try_to_merge(self, earlier: Node, later: Node) -> None:
        theirs, ours = self._groups[earlier], self._groups[later]
        # Apart from what computes it, an update in place would copy the whole tensor twice.
        is_update = bool(written_by(later)) and earlier is later.args[1] and len(ours.nodes) == 1
        must_join = earlier in self._scores or is_update
        if (
            ours is not theirs
            and device_of(later) == device_of(earlier)
            and (must_join or len(ours.nodes) + len(theirs.nodes) <= _MAX_NODES)
            and not theirs.reaches_through_another(ours)
            and not ours.reaches_through_another(theirs)
        ):
            self._merge(theirs, ours)

    def _partners(self, node: Node) -> Iterator[Node]:
        """Its producers and the latest other readers of its operands, the largest operand first."""
        operands = [argument for argument in node.all_input_nodes if is_tensor(argument)]
        bases = sorted(map(self._dependencies.base_of, operands), key=_elements, reverse=True)
        for base in bases:
            if self._dependencies.is_generated(base):
                continue
            if self._dependencies.roles[base] == Role.FUSED:
                yield base
            if base in self._last_reader and _elements(base) >= _MIN_SHARED_ELEMENTS:
                yield self._last_reader[base]
            self._last_reader[base] = node

    def _merge(self, kept: Group, gone: Group) -> None:
        for node in gone.nodes:
            self._groups[node] = kept
        kept.nodes += gone.nodes
        for group in gone.before:
            group.after.remove(gone)
            group.after.add(kept)
        for group in gone.after:
            group.before.remove(gone)
            group.before.add(kept)
        kept.before = (kept.before | gone.before) - {kept, gone}
        kept.after = (kept.after | gone.after) - {kept, gone}

    def in_order(self) -> Iterator[list[Node]]:
        """As near to the graph's own order as possible, since that keeps few tensors alive."""
        nodes = self._dependencies.nodes
        position = {node: i for i, node in enumerate(nodes)}
        last = {group: position[node] for node, group in self._groups.items()}
        finished: dict[Group, int] = defaultdict(int)
        ready = [place for group, place in last.items() if not group.before]
        heapq.heapify(ready)
        while ready:
            group = self._groups[nodes[heapq.heappop(ready)]]
            yield sorted(group.nodes, key=position.__getitem__)
            for later in group.after:
                finished[later] += 1
                if finished[later] == len(later.before):
                    heapq.heappush(ready, last[later])


def _elements(node: Node) -> int:
    count = 1
    for size in node.meta["val"].shape if is_tensor(node) else ():
        count *= size if isinstance(size, int) else _DYNAMIC_EXTENT
    return count

"""What each node of an FX graph is to a kernel, and what it must come after."""

import enum
from collections import defaultdict

import torch
from torch.fx import Graph, Node

from opkiln.torch.aliases import aliases_source, written_by
from opkiln.torch.lowering.call import LOWERINGS, VIEWS, aten
from opkiln.torch.scalars import overflow_refusal
from opkiln.torch.translate import is_item, is_tensor, refusal, source_of

# Their own libraries run these better than a fused loop could.
_LIBRARY_WORDS = ("mm", "mv", "dot", "matmul", "convolution", "attention", "rnn")
# Their bodies only ever get real tensors, with the types that were traced.
_CONTROL_FLOW = (
    "cond",
    "invoke_subgraph",
    "map_impl",
    "scan",
    "while_loop",
    "while_loop_stack_output",
)


class Role(enum.Enum):
    FUSED = enum.auto()
    VIEW = enum.auto()  # Repeated wherever it is needed, inside a region or outside.
    OTHER = enum.auto()


class Dependencies:
    def __init__(self, graph: Graph) -> None:
        self.nodes: list[Node] = list(graph.nodes)
        self.roles: dict[Node, Role] = {}
        self.refusals: dict[Node, str] = {}
        # The nodes, none of them a view, that must have run before each.
        self.before: dict[Node, dict[Node, None]] = {}
        self._owners: dict[Node, Node] = {}  # Of the memory of each alias, whatever its role.
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        self._writers: dict[Node, Node] = {}
        self._opaquely_viewed: set[Node] = set()
        self._last_effect: Node | None = None
        for node in self.nodes:
            self.roles[node] = self._role_of(node)
            self._order(node)

    def base_of(self, node: Node) -> Node:
        """What a view is finally of."""
        while self.roles[node] == Role.VIEW:
            node = source_of(node)
        return node

    def is_generated(self, node: Node) -> bool:
        """Whether it reads no tensor, so that each region that needs it can make its own."""
        return self.roles[node] == Role.FUSED and not any(
            is_tensor(argument) or self.roles[argument] == Role.FUSED
            for argument in node.all_input_nodes
        )

    def _role_of(self, node: Node) -> Role:
        if node.op != "call_function" or bodies_of(node):
            return Role.OTHER
        if is_item(node):
            return self.roles[source_of(node)]
        reason = refusal(node) or overflow_refusal(node) or self._mutation_refusal(node)
        if reason is None:
            return Role.VIEW if node.target in VIEWS else Role.FUSED
        self.refusals[node] = reason
        return Role.OTHER

    def _mutation_refusal(self, node: Node) -> str | None:
        if node.target is not aten.copy_.default:
            return None
        target = source_of(node)
        if target.op != "placeholder" or target in self._opaquely_viewed or target in self._writers:
            return "it writes to a tensor that has another view or writer"
        if any(user.op != "output" for user in node.users):
            return "the graph goes on to read what it wrote"
        return None

    def _order(self, node: Node) -> None:
        before = self.before[node] = {}
        for argument in node.all_input_nodes:
            is_view = self.roles[argument] == Role.VIEW
            before.update(self.before[argument] if is_view else {argument: None})
        if aliases_source(node):
            owner = self._owners[node] = self._owner_of(source_of(node))
            if self.roles[node] != Role.VIEW and not written_by(node):
                self._opaquely_viewed.add(owner)
        if self.roles[node] == Role.VIEW:
            return
        for owner in map(self._owner_of, written_by(node)):
            before.update(dict.fromkeys(self._readers.pop(owner, [])))
        for owner in map(self._owner_of, node.all_input_nodes):
            self._readers[owner].append(node)
            if owner in self._writers:
                before[self._writers[owner]] = None
        self._writers.update(dict.fromkeys(map(self._owner_of, written_by(node)), node))
        if self.roles[node] == Role.OTHER and _has_effect(node):
            if self._last_effect:
                before[self._last_effect] = None
            self._last_effect = node

    def _owner_of(self, node: Node) -> Node:
        return self._owners.get(node, node)


def bodies_of(node: Node) -> list[str]:
    """The names of the submodules that it calls, if their regions can be fused."""
    target = node.target
    is_higher_order = isinstance(target, torch._ops.HigherOrderOperator)
    if not is_higher_order or getattr(target, "__name__", "") not in _CONTROL_FLOW:
        return []
    return [str(x.target) for x in node.args if isinstance(x, Node) and x.op == "get_attr"]


def is_library_call(node: Node) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload) or node.target in LOWERINGS:
        return False
    words = node.target.overloadpacket.__name__.split("_")
    return any(word.endswith(_LIBRARY_WORDS) for word in words)


def _has_effect(node: Node) -> bool:
    """Random draws, collectives, assertions and unknown code keep their order."""
    if node.op != "call_function" or is_item(node):
        return False
    if not isinstance(node.target, torch._ops.OpOverload):
        return not isinstance(node.meta.get("val"), torch.SymInt | torch.SymFloat | torch.SymBool)
    return (
        node.target.namespace not in ("aten", "prims")
        or torch.Tag.nondeterministic_seeded in node.target.tags
        or not node.target._schema.returns
    )

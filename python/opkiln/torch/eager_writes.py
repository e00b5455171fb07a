"""The writes in Dynamo's graph. Its example values still have eager mode's strides and aliases."""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from opkiln.torch.layout import has_strides_in_order

_WRITING_OPERATORS = {
    getattr(operator, name)
    for name in "setitem iadd isub imul itruediv ifloordiv imod ipow iand ior ixor".split()  # noqa: SIM905
}
_LAYOUT_KEEPING_SCATTERS = {
    f"{view}_scatter" for view in ("as_strided", "diagonal", "select", "slice")
}


def example_of(node: Any) -> torch.Tensor | None:
    """Its example value, if that is a tensor with strides."""
    value = node.meta.get("example_value") if isinstance(node, Node) else None
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return None
    return value if torch._C._has_storage(value) and not value.is_nested else None


def share_storage(a: Any, b: Any) -> bool:
    first, second = example_of(a), example_of(b)
    if first is None or second is None:
        return False
    return bool(first.untyped_storage()._cdata == second.untyped_storage()._cdata)


def written_tensors(graph: Graph) -> Iterator[torch.Tensor]:
    """Each tensor that is written to, and each that it is a view of."""
    seen: set[Node] = set()
    for node in graph.nodes:
        pending = _targets_of(node)
        while pending:
            target = pending.pop()
            if target not in seen and (value := example_of(target)) is not None:
                seen.add(target)
                yield value
                sources = map(_whole_of, target.all_input_nodes[:1])
                pending += [source for source in sources if share_storage(source, target)]


def has_scatter(graph: Graph) -> bool:
    """`slice_scatter` and its kin give their result the offset and the gaps of their input."""
    return any(_name_of(node) in _LAYOUT_KEEPING_SCATTERS for node in graph.nodes)


def is_expanded(tensor: torch.Tensor) -> bool:
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    return any(_is(stride, 0) and not _is(n, 1) and not _is(n, 0) for n, stride in axes)


def is_row_major(tensor: torch.Tensor) -> bool:
    """Without asking PyTorch, which would guard on a symbolic size."""
    base = tensor if tensor._base is None else tensor._base
    return has_strides_in_order(base, range(base.dim()))


def _is(size: Any, number: int) -> bool:
    return isinstance(size, int) and size == number


def _whole_of(node: Node) -> Node:
    """Looks through the tuple of views that `split` and the like give."""
    is_tuple = isinstance(node.meta.get("example_value"), tuple | list)
    return node.all_input_nodes[0] if is_tuple and node.all_input_nodes else node


def _name_of(node: Node) -> str:
    return getattr(node.target, "__name__", str(node.target)).partition(".")[0]


def _targets_of(node: Node) -> list[Node]:
    if node.op not in ("call_method", "call_function"):
        return []
    name = _name_of(node)
    is_in_place = (
        (name.endswith("_") and not name.endswith("__"))
        or node.target in _WRITING_OPERATORS
        or node.kwargs.get("inplace") is True
    )
    targets = tree_leaves([node.args[:1] if is_in_place else (), node.kwargs.get("out")])
    return [target for target in targets if isinstance(target, Node)]

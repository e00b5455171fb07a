"""What AOTAutograd takes for granted about a graph and its inputs, and Dynamo has no guard for.

It rewrites each write as a new tensor, which starts at offset 0, may have other strides, and shares
its memory with nothing. Where that changes the result, Dynamo's own graph must run instead.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.schemas import OutputType
from torch.autograd import forward_ad
from torch.fx import Graph, GraphModule
from torch.utils._pytree import tree_leaves

from opkiln.torch import eager_writes
from opkiln.torch.aliases import owner_of
from opkiln.torch.layout import has_memory, span
from opkiln.torch.lowering.call import aten
from opkiln.torch.translate import source_of

_SHARED_MEMORY = "it writes to memory that has another use"
_OFFSET = "it addresses the storage of an input that is only a part of it"
_LAYOUT = "it addresses storage, and scatters or writes to a tensor that is not row-major"
_LOST_VIEW = "it returns one of several views of an input that it writes to"
_DUAL = "it runs under forward-mode AD"

_ADDRESS_STORAGE = (
    aten.as_strided.default,
    aten.as_strided_copy.default,
    aten.as_strided_scatter.default,
)


class WrongTraceError(Exception):
    """AOTAutograd's graph would be wrong for this call or a later one. The message says why."""


class Assumptions:
    def __init__(self, module: GraphModule, example_inputs: Sequence[Any]) -> None:
        """Takes Dynamo's graph. Raises WrongTraceError."""
        written = list(eager_writes.written_tensors(module.graph))
        if any(map(eager_writes.is_expanded, written)):
            raise WrongTraceError(_SHARED_MEMORY)
        is_row_major = all(map(eager_writes.is_row_major, written))
        self._keeps_layouts = is_row_major and not eager_writes.has_scatter(module.graph)
        self._count = len(example_inputs)
        self._offsets = {
            i: x.storage_offset() for i, x in enumerate(example_inputs) if has_memory(x)
        }
        self._partial = {i for i in self._offsets if not _fills_storage(example_inputs[i])}
        self._written: frozenset[int] = frozenset()
        self._addresses_storage = False
        self._addresses_inputs = False

    def learn(self, module: GraphModule, forward: GraphModule) -> None:
        """From the trace of `module`, while AOTAutograd compiles it. Raises WrongTraceError."""
        metadata = torch._guards.TracingContext.get().fw_metadata
        assert metadata is not None
        inputs = metadata.input_info[len(lifted_tensors(module)) :]
        # It has put their base in the place of inputs that overlap, with their offsets built in.
        if len(inputs) != self._count:
            raise WrongTraceError(_SHARED_MEMORY)
        self._written = frozenset(i for i in self._offsets if inputs[i].mutates_data)
        graphs = (part.graph for part in forward.modules() if isinstance(part, GraphModule))
        for node in itertools.chain.from_iterable(graph.nodes for graph in graphs):
            if node.target in _ADDRESS_STORAGE:
                self._addresses_storage = True
                self._addresses_inputs |= owner_of(source_of(node)).op == "placeholder"
        if self._addresses_storage and not self._keeps_layouts:
            raise WrongTraceError(_LAYOUT)
        self._learn_results(module.graph, [output.output_type for output in metadata.output_info])
        if self._addresses_storage and self._written & self._partial:
            raise WrongTraceError(_OFFSET)

    def _learn_results(self, graph: Graph, kinds: list[OutputType]) -> None:
        placeholders = graph.find_nodes(op="placeholder")
        results = tree_leaves(graph.output_node().args)
        for result, kind in zip(results, kinds, strict=False):
            if kind == OutputType.is_input:
                continue
            if any(eager_writes.share_storage(result, placeholders[i]) for i in self._written):
                if kind != OutputType.alias_of_input:
                    raise WrongTraceError(_LOST_VIEW)
                # Such a view may be made again from the offset and strides that it was traced with.
                self._addresses_storage = True

    def objection(self, inputs: Sequence[Any]) -> str | None:
        """Why the traced graph is wrong for these inputs, if it is."""
        if forward_ad._current_level >= 0:
            return _DUAL
        if self._addresses_inputs and any(
            inputs[i].storage_offset() != offset for i, offset in self._offsets.items()
        ):
            return _OFFSET
        if self._addresses_storage and not all(_fills_storage(inputs[i]) for i in self._written):
            return _OFFSET
        if self._written and self._writes_overlap(inputs):
            return _SHARED_MEMORY
        return None

    def _writes_overlap(self, inputs: Sequence[Any]) -> bool:
        if any(_may_overlap_itself(inputs[i]) for i in self._written):
            return True
        # A write that autograd sees comes after the graph, and outdates what that saved.
        is_late = torch.is_grad_enabled() and any(inputs[i].requires_grad for i in self._written)
        addresses = _storage_addresses if self._addresses_inputs or is_late else _addresses
        ranges = sorted([(*addresses(inputs[i]), i in self._written) for i in self._offsets])
        end_of_any = end_of_written = 0
        for start, end, is_written in ranges:
            if start == end:
                continue
            if start < (end_of_any if is_written else end_of_written):
                return True
            end_of_any = max(end_of_any, end)
            end_of_written = end if is_written else end_of_written
        return False


def lifted_tensors(module: GraphModule) -> list[torch.Tensor]:
    """The module's own tensors, which AOTAutograd lists before the inputs."""
    parameters = module.named_parameters(remove_duplicate=False)
    return [x for _, x in (*parameters, *module.named_buffers(remove_duplicate=False))]


def has_partial_views(inputs: Iterable[Any]) -> bool:
    """Whether some tensor is only a part of its storage, or shares that with another."""
    tensors = list(filter(has_memory, inputs))
    storages = [x.untyped_storage().data_ptr() for x in tensors if x.numel() > 0]
    return len(set(storages)) < len(storages) or not all(map(_fills_storage, tensors))


def _fills_storage(x: torch.Tensor) -> bool:
    is_whole = x.storage_offset() == 0 and x.nbytes == x.untyped_storage().nbytes()
    return bool(is_whole) and span(x) == x.numel()


def _may_overlap_itself(x: torch.Tensor) -> bool:
    if x.is_contiguous():
        return False
    reach = 0
    for stride, extent in sorted(zip(x.stride(), x.shape, strict=True)):
        if extent > 1 and stride <= reach:
            return True
        reach += (extent - 1) * stride
    return False


def _addresses(x: torch.Tensor) -> tuple[int, int]:
    start = x.data_ptr()
    return start, start + (x.nbytes if x.is_contiguous() else span(x) * x.element_size())


def _storage_addresses(x: torch.Tensor) -> tuple[int, int]:
    storage = x.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()

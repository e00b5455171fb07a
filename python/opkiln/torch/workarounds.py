"""For faults of AOTAutograd that give a wrong value or an error, which a back end can avoid."""

import contextlib
import dataclasses
from typing import Any

import torch
from torch._functorch import config
from torch._functorch._aot_autograd.schemas import OutputType
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves

from opkiln.torch import eager_writes
from opkiln.torch.layout import dense_order


def remake_detached_results_from_strides() -> None:
    """AOTAutograd remakes `y.detach()` from `y` by repeating the views that `y` itself came from.

    That transposes a transpose again. Without the record of those views, it uses the strides.
    """
    metadata = torch._guards.TracingContext.get().fw_metadata
    assert metadata is not None
    from_another_result = OutputType.alias_of_intermediate_base_is_user_output
    for i, output in enumerate(metadata.output_info):
        if output.output_type == from_another_result and not output.requires_grad:
            metadata.output_info[i] = dataclasses.replace(output, view_meta_sequence=None)


def donate_no_buffers() -> None:
    """No kernel overwrites a saved tensor, so AOTAutograd need not refuse `retain_graph`."""
    metadata = torch._guards.TracingContext.get().fw_metadata
    assert metadata is not None
    metadata.bw_donated_idxs = []


def gradient_layouts(module: GraphModule) -> contextlib.AbstractContextManager[Any]:
    """AOTAutograd copies a result's gradient into the result's strides, even overlapping ones."""
    results = map(eager_writes.example_of, tree_leaves(module.graph.output_node().args))
    if any(y is not None and y.requires_grad and dense_order(y) is None for y in results):
        patch: contextlib.AbstractContextManager[Any] = config.patch(
            guess_tangent_strides_as_outputs=False
        )
        return patch
    return contextlib.nullcontext()

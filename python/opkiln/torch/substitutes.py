"""Traces functions of ours in the place of those that PyTorch would take apart too early."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx import GraphModule

Function = Callable[..., Any]


def is_plain(x: torch.Tensor) -> bool:
    """Whether a substitute may take this tensor, as tracing passes it."""
    is_transformed = torch._C._functorch.maybe_current_level() is not None
    return type(x) is FunctionalTensor and x.device.type == "cpu" and not is_transformed


def _named(substitute: Function) -> Function:
    """FX calls a function by its name, which a partial one lacks."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return substitute(*args, **kwargs)

    return call


@contextlib.contextmanager
def substituted(module: GraphModule, substitutes: Mapping[Function, Function]) -> Iterator[None]:
    """Changes Dynamo's graph while it is traced. Afterwards it runs as eager mode does again."""
    originals = {
        node: original
        for part in module.modules()
        if isinstance(part, GraphModule)
        for original in substitutes
        for node in part.graph.find_nodes(op="call_function", target=original)
    }

    def call(targets: Mapping[Function, Function]) -> None:
        for node, original in originals.items():
            node.target = targets.get(original, original)
        for part in {node.graph.owning_module for node in originals}:
            part.recompile()

    call({original: _named(substitute) for original, substitute in substitutes.items()})
    try:
        yield
    finally:
        call({})

"""Compares a function under the back end with eager mode."""

import torch
from torch.utils import _pytree as pytree

import opkiln.torch
from opkiln.torch.compiled_graph import CompiledGraph, load_kernels
from opkiln.torch.options import Options


def compiled(function, dynamic=None, **options):
    return torch.compile(
        function, backend="opkiln", fullgraph=True, dynamic=dynamic, options=options
    )


def compile_graph(module, _inputs=(), is_replicated=False, **options):
    """For a graph of ATen operators, which has not come through Dynamo."""
    settings = Options.of(options)
    graph = CompiledGraph(module, is_replicated, settings.strict)
    load_kernels([graph], settings)
    return graph


def observe(function, inputs):
    """The results, the inputs as they are afterwards, and their gradients."""
    inputs = pytree.tree_map_only(torch.Tensor, copy_of, inputs)
    results = pytree.tree_leaves(function(*inputs))
    roots = [y for y in results if isinstance(y, torch.Tensor) and y.requires_grad]
    if roots:
        sum(
            (y.float() * torch.arange(y.numel()).cos().view(y.shape)).sum() for y in roots
        ).backward()
    tensors = [x for x in pytree.tree_leaves(inputs) if isinstance(x, torch.Tensor)]
    return results, tensors, [x.grad for x in tensors]


def copy_of(x):
    fresh = x.new_empty(0).set_(
        x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride()
    )
    return fresh.requires_grad_(x.requires_grad)


def assert_same(ours, function, *inputs, **tolerances):
    torch.testing.assert_close(observe(ours, inputs), observe(function, inputs), **tolerances)


def check(function, *inputs, **tolerances):
    """Returns the report."""
    assert_same(compiled(function), function, *inputs, **tolerances)
    return opkiln.torch.report()


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)

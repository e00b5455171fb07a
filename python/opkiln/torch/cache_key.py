"""A digest of everything that AOTAutograd's trace of a graph, and its regions, depend on."""

import functools
import hashlib
import logging
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._functorch import config
from torch._functorch._aot_autograd.autograd_cache import check_node_safe
from torch._ops import OpOverload, OpOverloadPacket
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node

from opkiln import _native
from opkiln.torch import serialization
from opkiln.torch.assumptions import lifted_tensors
from opkiln.torch.dependencies import bodies_of
from opkiln.torch.devices import device_refusal, target_for
from opkiln.torch.options import Options

_log = logging.getLogger(__name__)
# Another library's operator may get another gradient or shape rule, with no change in the graph.
_PYTORCH_NAMESPACES = ("aten", "prims", "_c10d_functional", "_c10d_functional_autograd")
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
# The parts into which Dynamo cuts a graph for DDP get fake inputs.
_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter, FakeTensor)


class _UncacheableError(Exception):
    pass


@functools.cache
def versions() -> str:
    """Of PyTorch, and of this package's source, which holds its decompositions and lowerings."""
    digest = hashlib.sha256(f"{torch.__version__} {torch.version.git_version}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def cache_key(module: GraphModule, inputs: Sequence[Any], options: Options) -> str | None:
    """None for a graph whose trace may depend on more than a key can cover."""
    try:
        parts = {name: _describe_graph(part) for name, part in module.named_modules()}
        described = (
            versions(),
            options.eager_random,
            _global_settings(),
            parts,
            _describe_inputs(module, inputs),
            [isinstance(x, FakeTensor) for x in inputs],
            _describe_devices(module),
            sorted(str(guard.expr) for guard in shape_env().guards),
            sorted(map(str, shape_env().var_to_range.items())),
        )
        return f"opkiln{hashlib.sha256(serialization.dumps(described, canonical=True)).hexdigest()}"
    except Exception as error:
        _log.info("a graph's trace is not cached: %s", error)
        return None


def shape_env() -> Any:
    fake_mode = torch._guards.TracingContext.get().fake_mode
    assert fake_mode is not None
    return fake_mode.shape_env


def _describe_graph(module: torch.nn.Module) -> object:
    if not isinstance(module, GraphModule):
        raise _UncacheableError(f"it holds a {type(module).__name__}")
    if "_checkpoint_context_fn" in module.meta:
        raise _UncacheableError("a Python function chooses what its checkpoints save")
    with config.patch(autograd_cache_allow_custom_autograd_functions=True):
        for node in module.graph.nodes:
            _check_node(node, module)
    annotations = [node.meta.get("custom") for node in module.graph.nodes]
    # Dynamo may have found a number to be constant, and left the node that computes it.
    values = (node.meta.get("example_value") for node in module.graph.nodes)
    numbers = [str(x) for x in values if isinstance(x, (*_SYMBOLIC, int, float))]
    return serialization.StoredGraph.of(module).nodes, annotations, numbers


def _check_node(node: Node, module: GraphModule) -> None:
    if not bodies_of(node):
        check_node_safe(node)
    if isinstance(node.target, OpOverload | OpOverloadPacket):
        if str(node.target).partition(".")[0] not in _PYTORCH_NAMESPACES:
            raise _UncacheableError(f"it calls the custom operator {node.target}")
    elif node.op == "get_attr":
        value = operator.attrgetter(str(node.target))(module)
        if not isinstance(value, GraphModule) and all(
            value is not tensor for tensor in lifted_tensors(module)
        ):
            raise _UncacheableError(f"it holds the constant {node.target}")


def _describe_inputs(module: GraphModule, inputs: Sequence[Any]) -> list[object]:
    for x in inputs:
        if type(x) not in (*_PLAIN_TENSORS, int, float, bool, *_SYMBOLIC):
            raise _UncacheableError(f"it takes a {type(x).__name__}")
    examples = [node.meta["example_value"] for node in module.graph.find_nodes(op="placeholder")]
    storages: dict[int, int] = {}
    return [
        _describe_tensor(x, storages) if isinstance(x, torch.Tensor) else str(x)
        for x in (*lifted_tensors(module), *examples)
    ]


def _describe_tensor(x: torch.Tensor, storages: dict[int, int]) -> object:
    if type(x) not in _PLAIN_TENSORS:
        raise _UncacheableError(f"it takes a {type(x).__name__}")
    storage = storages.setdefault(x.untyped_storage()._cdata, len(storages))
    flags = x.requires_grad, x.is_leaf, x._is_view(), x.is_inference(), x.is_conj(), x.is_neg()
    grad_dtype = x.grad_dtype if x.is_leaf and x.requires_grad else None
    place = x.device, x.shape, x.stride(), x.storage_offset(), storage
    return str((x.dtype, grad_dtype, place, flags))


def _describe_devices(module: GraphModule) -> list[str]:
    values: Iterable[Any] = (node.meta.get("example_value") for node in module.graph.nodes)
    devices = {torch.device("cpu"), *(x.device for x in values if isinstance(x, torch.Tensor))}
    return sorted(_describe_device(device) for device in devices)


def _describe_device(device: torch.device) -> str:
    if refusal := device_refusal(device):
        return f"{device} {refusal}"
    if device.type == "cuda":  # ATen chooses its attention by more than our target says.
        return f"{device} {target_for(device)} {torch.cuda.get_device_capability(device)}"
    amx = torch.cpu._is_amx_tile_supported(), torch.cpu._is_amx_fp16_supported()
    return f"{_native.host_target()} {target_for(device)} {amx}"


def _global_settings() -> str:
    backends: Any = torch.backends
    autocast = [
        (torch.is_autocast_enabled(device), torch.get_autocast_dtype(device))
        for device in torch._C._autocast_supported_devices()
    ]
    attention = (
        backends.cuda.flash_sdp_enabled(),
        backends.cuda.mem_efficient_sdp_enabled(),
        backends.cuda.math_sdp_enabled(),
        backends.cuda.cudnn_sdp_enabled(),
        backends.cuda.fp16_bf16_reduction_math_sdp_allowed(),
        torch._C._get_sdp_priority_order(),
    )
    return str(
        (
            torch.is_grad_enabled(),
            torch.is_inference_mode_enabled(),
            torch.is_autocast_cache_enabled(),
            autocast,
            torch.get_default_dtype(),
            torch.get_default_device(),
            torch.are_deterministic_algorithms_enabled(),
            backends.mkldnn.enabled,
            backends.mkldnn.matmul.fp32_precision,
            backends.mkldnn.conv.fp32_precision,
            backends.cudnn.enabled,
            attention,
            torch.compiler.config.cache_key_tag,
            config.get_config_copy(),
        )
    )

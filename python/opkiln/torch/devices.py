"""Which device a node runs on, and what is compiled for that."""

import functools
from collections.abc import Iterable

import torch

from opkiln import _native
from opkiln.errors import ArtifactError


@functools.cache
def target_for(device: torch.device) -> str:
    """Raises ArtifactError if no kernel runs there."""
    if device.type == "cpu":
        # ATEN_CPU_CAPABILITY can hold PyTorch to AVX2 on a CPU that has more.
        is_held = torch.backends.cpu.get_cpu_capability() == "AVX2"
        return "x86-64-v3" if is_held and _native.host_target().startswith("x86-64-v4") else "host"
    if device.type != "cuda" or torch.version.hip:
        raise ArtifactError(f"it runs on {'ROCm' if device.type == 'cuda' else device.type}")
    return _native.gpu_target(device.index)


def device_refusal(device: torch.device) -> str | None:
    try:
        target_for(device)
    except ArtifactError as error:
        return str(error)
    return None


def placement_refusal(results: list[torch.Tensor], operands: Iterable[torch.Tensor]) -> str | None:
    """As in eager mode, an operator on a GPU may read a CPU tensor that has no axes."""
    device = results[0].device
    placed = [x for x in operands if x.dim() > 0 or x.device.type != "cpu"]
    if any(tensor.device != device for tensor in results + placed):
        return "its tensors are on several devices"
    return device_refusal(device)

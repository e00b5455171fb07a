"""Keeps kernels from misleading autograd, which does not see them. It imports no torch."""

import sys
from collections.abc import Iterable
from typing import Any

from opkiln.errors import ArgumentError, GradientError


def has_tensors(arrays: Iterable[object]) -> bool:
    """The other functions require this of their arguments."""
    torch = sys.modules.get("torch")
    return torch is not None and any(isinstance(array, torch.Tensor) for array in arrays)


def has_tangent(tensor: Any) -> bool:
    """Of forward-mode AD."""
    forward_ad = sys.modules["torch"].autograd.forward_ad
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def check_tensors(arguments: Iterable[tuple[str, Any]]) -> None:
    """Takes names and arrays. Raises if a kernel would miss something that a tensor carries."""
    torch = sys.modules["torch"]
    for name, array in arguments:
        if not isinstance(array, torch.Tensor):
            continue
        if array.requires_grad and torch.is_grad_enabled():
            raise GradientError(
                f"argument {name!r} requires a gradient, which a kernel does not compute; "
                "pass tensor.detach(), or call the kernel under torch.no_grad()"
            )
        if has_tangent(array):
            raise GradientError(
                f"argument {name!r} has a forward-mode tangent, which a kernel does not compute; "
                "pass tensor.detach()"
            )
        if array.is_neg():
            raise ArgumentError(f"argument {name!r} is lazily negated; pass tensor.resolve_neg()")


def note_writes(arrays: Iterable[Any]) -> None:
    """So that a backward pass which has saved one of them raises, and reads no changed values."""
    torch = sys.modules["torch"]
    for array in arrays:
        if isinstance(array, torch.Tensor) and not array.is_inference():
            torch.autograd.graph.increment_version(array)

"""`interpolate` as one operator.

PyTorch would trace it as gathers with an index for each element, and its gradient as scatters into
the whole image. Those hide that it works on one axis at a time.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._prims_common import suggest_memory_format
from torch.nn import functional

from opkiln.torch.lowering.call import aten
from opkiln.torch.substitutes import is_plain

Tensor = torch.Tensor
_SETTINGS = "SymInt[] size, str mode, bool align_corners, float[]? scales"
_MODES = {"bilinear": "linear", "trilinear": "linear", "bicubic": "cubic"}
_ATEN_NAMES = {
    "nearest": ["upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d"],
    "nearest-exact": [f"_upsample_nearest_exact{count}d" for count in (1, 2, 3)],
    "linear": ["upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"],
    "cubic": ["", "upsample_bicubic2d"],
}

_library = torch.library.Library("opkiln", "FRAGMENT")
_library.define(f"resize(Tensor x, {_SETTINGS}) -> Tensor")
_library.define(f"resize_backward(Tensor grad, {_SETTINGS}) -> Tensor")
resize = torch.ops.opkiln.resize.default
resize_backward = torch.ops.opkiln.resize_backward.default


def _on_aten(
    x: Tensor,
    suffix: str,
    sizes: list[Sequence[int]],
    mode: str,
    align_corners: bool,
    scales: Sequence[float] | None,
) -> Tensor:
    """What runs where a region has no kernel."""
    operator = getattr(aten, _ATEN_NAMES[mode][x.dim() - 3] + suffix).default
    alignment = [] if mode.startswith("nearest") else [align_corners]
    with torch.autocast("cpu", enabled=False):
        result: Tensor = operator(x, *sizes, *alignment, *(scales or ()))
    return result.contiguous(memory_format=suggest_memory_format(x))


def _forward(x: Tensor, size: Sequence[int], *settings: Any) -> Tensor:
    return _on_aten(x, "", [size], *settings)


def _backward(grad: Tensor, size: Sequence[int], *settings: Any) -> Tensor:
    return _on_aten(grad, "_backward", [grad.shape[2:], [*grad.shape[:2], *size]], *settings)


def _describe(x: Tensor, size: Sequence[int], *_: object) -> Tensor:
    shape = [*x.shape[:2], *size]
    return torch.empty(
        shape, dtype=x.dtype, device=x.device, memory_format=suggest_memory_format(x)
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.settings = inputs[0].shape[2:], *inputs[2:]


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return resize_backward(grad, *ctx.settings), None, None, None, None


for _name, _function in (("resize", _forward), ("resize_backward", _backward)):
    _library.impl(_name, _function, "CPU")
    _library.impl(_name, _describe, "Meta")
torch.library.register_autograd(resize, _differentiate, setup_context=_save, lib=_library)


def is_left_to_aten(dtype: torch.dtype, mode: str) -> bool:
    """ATen weighs bytes in fixed point, which PyTorch's own parts do not repeat exactly."""
    return not dtype.is_floating_point and not mode.startswith("nearest")


def _per_axis(given: Any, x: Tensor) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given] * (x.dim() - 2)


def _scaled(size: Any, scale: float) -> Any:
    return size * int(scale) if scale == int(scale) else torch.sym_int(size * scale)


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Checks no arguments, since PyTorch did that when Dynamo traced the call."""
    x, kind = input, _MODES.get(mode, mode)
    given = _per_axis(scale_factor if size is None else size, x)
    kinds = (int, float) if size is None else (int, torch.SymInt)
    if (
        is_plain(x)
        and (x.is_floating_point() or x.dtype == torch.uint8)
        and kind in _ATEN_NAMES
        and not antialias
        and all(isinstance(n, kinds) for n in given)
    ):
        old = x.shape[2:]
        new = given if size is not None else list(map(_scaled, old, given))
        scales = None if size is not None or recompute_scale_factor else list(map(float, given))
        # Some of ATen's kernels ignore a scale that leaves an axis once or twice as long.
        axes = zip(old, new, scales or (), strict=False)
        is_unclear = any(scale != int(scale) and (b == a or b == 2 * a) for a, b, scale in axes)
        if not is_unclear or is_left_to_aten(x.dtype, kind):
            result: Tensor = resize(x, new, kind, bool(align_corners), scales)
            return result
    unchanged: Tensor = functional.interpolate(
        x, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    )
    return unchanged

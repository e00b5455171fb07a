"""The operator opkiln::run, which runs a program. Compilers see only this one."""

import functools
from collections.abc import Sequence

import torch

from opkiln import _native
from opkiln.client import Client
from opkiln.errors import Error
from opkiln.kernel import load
from opkiln.torch.alignment import aligned_copy, is_aligned
from opkiln.torch.devices import target_for
from opkiln.torch.native_launch import Kernel, launch, prepare_output
from opkiln.torch.operators.program import TORCH_DTYPES, program_of, substitute

_library = torch.library.Library("opkiln", "FRAGMENT")
_library.define("run(Tensor[] inputs, str program) -> Tensor[]", tags=[torch.Tag.pt2_compliant_tag])
run = torch.ops.opkiln.run.default

# For each axis its stride, or None for one that the kernel reads at launch. Empty if it is dense.
_Strides = tuple[int | None, ...]


class _Kernels:
    """Those of one program. A size is compiled in until a launch has had another."""

    def __init__(self, text: str) -> None:
        self._program = program_of(text)
        self._dtypes = [TORCH_DTYPES[y.dtype] for y in self._program.outputs]
        self._fixed: dict[str, int] | None = None
        self._kernels: dict[object, Kernel] = {}

    def run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        device = next((x.device for x in inputs if not x.is_cpu), inputs[0].device)
        inputs = [_readable(x, device) for x in inputs]
        sizes = self._program.dimensions([x.shape for x in inputs])
        seen = sizes if self._fixed is None else self._fixed
        fixed = self._fixed = {name: size for name, size in seen.items() if sizes[name] == size}
        strides = tuple(_strides_of(x, is_static=len(fixed) == len(sizes)) for x in inputs)
        key = device, tuple(fixed.items()), strides
        if key not in self._kernels:
            self._kernels[key] = _compile(self._request(fixed, strides), device)
        outputs: list[torch.Tensor] = []

        def allocate(shapes: list[list[int]]) -> list[object]:
            pairs = zip(shapes, self._dtypes, strict=True)
            outputs.extend(torch.empty(shape, dtype=dtype, device=device) for shape, dtype in pairs)
            return [torch._C._to_dlpack(prepare_output(y)) for y in outputs]

        launch(self._kernels[key], list(map(torch._C._to_dlpack, inputs)), allocate, device)
        return outputs

    def _request(self, fixed: dict[str, int], strides: Sequence[_Strides]) -> str:
        lines = []
        for i, (given, steps) in enumerate(zip(self._program.inputs, strides, strict=True)):
            spelt = (f"s{i}_{axis}" if n is None else str(n) for axis, n in enumerate(steps))
            lines.append(
                f"input arg{i}: {given}" + (f" strides [{', '.join(spelt)}]" if steps else "")
            )
        lines += self._program.statements
        lines += [f"output y{i} = {name}" for i, name in enumerate(self._program.output_names)]
        return substitute("\n".join(["opkiln 1", *lines, ""]), fixed)


def _readable(x: torch.Tensor, device: torch.device) -> torch.Tensor:
    if x.device != device and x.dim() > 0:
        raise RuntimeError(f"the tensors must be on one device, but are on {device} and {x.device}")
    return x if is_aligned(x, device.type == "cpu") else aligned_copy(x)


def _strides_of(x: torch.Tensor, is_static: bool) -> _Strides:
    if x.is_contiguous():
        return ()
    return tuple(step if is_static or step <= 1 else None for step in x.stride())


def _compile(request: str, device: torch.device) -> Kernel:
    (compiled,) = Client().fetch([request], target=target_for(device))
    if isinstance(compiled, Error):
        raise compiled
    kernel = load(compiled, f"opkiln::{compiled.key[:12]}", "an operator")
    if isinstance(kernel, _native.GpuKernel):
        kernel.load(device.index)
    return kernel


_kernels_of = functools.lru_cache(maxsize=4096)(_Kernels)


def _run(inputs: Sequence[torch.Tensor], program: str) -> list[torch.Tensor]:
    return _kernels_of(program).run(inputs)


def _describe(inputs: Sequence[torch.Tensor], text: str) -> list[torch.Tensor]:
    program = program_of(text)
    like = next((x for x in inputs if not x.is_cpu), inputs[0])
    pairs = zip(program.output_shapes([x.shape for x in inputs]), program.outputs, strict=True)
    return [like.new_empty(shape, dtype=TORCH_DTYPES[y.dtype]) for shape, y in pairs]


torch.library.register_fake("opkiln::run", _describe, lib=_library)
_library.impl("run", _run, "CPU")
_library.impl("run", _run, "CUDA")

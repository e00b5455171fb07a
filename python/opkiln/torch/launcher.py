"""Runs one region: on its kernel if it has one, and otherwise on ATen."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import _to_dlpack
from torch._C._profiler import _RecordFunctionFast
from torch.autograd import forward_ad, profiler
from torch.fx import Node

from opkiln.errors import ArgumentError, ArtifactError, KernelError
from opkiln.torch import fallback
from opkiln.torch.alignment import aligned_copy, is_aligned
from opkiln.torch.allocation import Allocator, allocator_for
from opkiln.torch.layout import dense_order, has_memory, inverse, is_identity
from opkiln.torch.native_launch import Kernel, launch, prepare_output
from opkiln.torch.region import DimensionInput, Region, TensorInput
from opkiln.torch.reporting import RegionStatus
from opkiln.torch.scalars import checked_numbers
from opkiln.torch.serialization import StoredGraph


class Launcher:
    """`run` takes the region's operands, and then the value of each DimensionInput.

    It can be pickled until a Loader has had it.
    """

    def __init__(self, region: Region, status: RegionStatus) -> None:
        self.name = region.name()
        self.request = region.request
        self.status = status
        self.device = region.device
        self.kernel: Kernel | None = None
        self.is_strict = False
        self.on_absent_kernel: Callable[[], None] | None = None
        self.on_refused_launch: Callable[[], None] | None = None
        self._is_on_cpu = region.device.type == "cpu"
        operands = region.operands()
        self._operand_count = len(operands)
        self._graph = StoredGraph.of_part(operands, region.nodes, region.outputs)
        position = {node: i for i, node in enumerate(operands)}

        # The kernel's inputs start from the constants. The rest come from `run`'s arguments.
        self._constants: list[object] = []
        self._passed: list[tuple[int, int, Callable[[Any], object]]] = []
        self._dense_orders: dict[int, list[int]] = {}
        self._assigned: set[int] = set()
        next_dimension = len(operands)
        for slot, given in enumerate(region.inputs):
            self._constants.append(given if isinstance(given, int | float) else None)
            if isinstance(given, TensorInput):
                order = given.order if given.is_assigned else None
                self._passed.append((slot, position[given.node], _exporter(order)))
                if given.is_assigned:
                    self._assigned.add(position[given.node])
                elif given.order is not None:
                    self._dense_orders[position[given.node]] = given.order
            elif isinstance(given, DimensionInput):
                export = functools.partial(_export_dimension, region.device)
                self._passed.append((slot, next_dimension, export))
                next_dimension += 1
            elif isinstance(given, Node):
                self._passed.append((slot, position[given], _export_number))
        self._allocators = [_allocator(node.meta["val"]) for node in region.outputs]
        self._ranges = [
            (position[number], fits)
            for node in region.nodes
            for number, fits in checked_numbers(node)
            if number in position
        ]

    def install(self, kernel: Kernel) -> None:
        self.kernel, self.status.missing_kernel = kernel, None

    def run(self, *arguments: Any) -> Sequence[torch.Tensor]:
        if self.kernel is None:
            if self.on_absent_kernel:
                self.on_absent_kernel()
            return self._run_eagerly(arguments)
        # A kernel would drop the tangents of forward-mode AD, which can reach a backward pass.
        if forward_ad._current_level >= 0 or (self._ranges and not self._numbers_fit(arguments)):
            return self._run_eagerly(arguments)
        if profiler._is_profiler_enabled:
            with _RecordFunctionFast(self.name):
                return self._run_kernel(self.kernel, arguments)
        return self._run_kernel(self.kernel, arguments)

    def _run_kernel(self, kernel: Kernel, arguments: Sequence[Any]) -> Sequence[torch.Tensor]:
        try:
            try:
                return self._launch(kernel, arguments)
            except ArgumentError:
                return self._run_on_unexpected(kernel, arguments)
        except KernelError as error:
            raise self._in_atens_words(error, arguments) from None
        except (ArtifactError, MemoryError) as error:
            # Some steps may have run, so ATen can start afresh only if they wrote to no input.
            if self.is_strict or self._assigned:
                raise
            return self._give_up(error, arguments)

    def _numbers_fit(self, arguments: Sequence[Any]) -> bool:
        return all(fits.holds(arguments[position]) for position, fits in self._ranges)

    def _in_atens_words(self, error: KernelError, arguments: Sequence[Any]) -> KernelError:
        """ATen's message has the index and the extent."""
        # On a GPU it is an earlier kernel that failed.
        if self._is_on_cpu and not self._assigned:
            try:
                self._run_eagerly(arguments)
            except (IndexError, RuntimeError) as detailed:
                return type(error)(str(detailed))
        return error

    def _give_up(self, error: Exception, arguments: Sequence[Any]) -> Sequence[torch.Tensor]:
        is_first = self.status.refused_launch is None
        self.status.refused_launch = str(error)
        if is_first:
            fallback.warn(error, "whenever that happens")
            if self.on_refused_launch:
                self.on_refused_launch()
        return self._run_eagerly(arguments)

    def _launch(self, kernel: Kernel, arguments: Sequence[Any]) -> list[torch.Tensor]:
        inputs = self._constants.copy()
        for slot, position, export in self._passed:
            inputs[slot] = export(arguments[position])
        outputs: list[torch.Tensor] = []

        def allocate(shapes: list[list[int]]) -> list[object]:
            exported = []
            for shape, (make, export) in zip(shapes, self._allocators, strict=True):
                output = prepare_output(make(shape))
                outputs.append(output)
                exported.append(export(output))
            return exported

        launch(kernel, inputs, allocate, self.device)
        return outputs

    def _run_on_unexpected(
        self, kernel: Kernel, arguments: Sequence[Any]
    ) -> Sequence[torch.Tensor]:
        """An ATen operator may give other strides than tracing foretold, and inputs may overlap.

        A tensor may also start where a kernel cannot read it.
        """
        if not all(_is_plain(x) for x in arguments if isinstance(x, torch.Tensor)):
            return self._run_eagerly(arguments)
        copied = list(arguments)
        for position, order in self._dense_orders.items():
            copied[position] = copied[position].permute(order).contiguous().permute(inverse(order))
        for position, argument in enumerate(copied):
            if isinstance(argument, torch.Tensor) and not is_aligned(argument, self._is_on_cpu):
                copied[position] = aligned_copy(argument)
        try:
            outputs = self._launch(kernel, copied)
        except ArgumentError as error:
            if self.is_strict:
                raise
            return self._give_up(error, arguments)
        for position in self._assigned:
            if copied[position] is not arguments[position]:
                arguments[position].copy_(copied[position])
        return outputs

    def _run_eagerly(self, arguments: Sequence[Any]) -> Sequence[torch.Tensor]:
        return self._eager(*arguments[: self._operand_count])

    @functools.cached_property
    def _eager(self) -> Callable[..., Sequence[torch.Tensor]]:
        forward: Callable[..., Sequence[torch.Tensor]] = self._graph.to_module().forward
        return forward


def _is_plain(tensor: torch.Tensor) -> bool:
    """Whether its memory holds its values. Lazy zeros, negations and batches do not."""
    is_lazy = tensor.is_neg() or tensor._is_zerotensor()
    return has_memory(tensor) and not is_lazy


def _export(tensor: torch.Tensor) -> object:
    # Of all tensors that are not plain, only a negated one would pass unnoticed.
    if tensor.is_neg():
        raise ArgumentError("a tensor is lazily negated")
    try:
        return _to_dlpack(tensor)
    except (RuntimeError, BufferError) as error:
        raise ArgumentError(str(error)) from error


def _exporter(order: list[int] | None) -> Callable[[torch.Tensor], object]:
    if order is None or is_identity(order):
        return _export
    return functools.partial(_export_permuted, order)


def _export_permuted(order: list[int], tensor: torch.Tensor) -> object:
    return _export(tensor.permute(order))


def _export_new(tensor: torch.Tensor) -> object:
    return _to_dlpack(tensor)


def _export_number(number: float) -> float:
    return number


def _export_dimension(device: torch.device, size: int) -> object:
    return _to_dlpack(torch.empty_strided([size], [0], dtype=torch.bool, device=device))


def _allocator(like: torch.Tensor) -> tuple[Allocator, Callable[[torch.Tensor], object]]:
    """How to make an output, and how to pass it."""
    order = dense_order(like)
    assert order is not None
    return allocator_for(like, order), _export_new if is_identity(order) else _exporter(order)

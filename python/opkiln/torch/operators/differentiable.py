"""One graph as a function of tensors that autograd knows."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from opkiln import relay, request
from opkiln.arrays.promotion import is_float
from opkiln.autograd import has_tangent
from opkiln.errors import GraphError
from opkiln.request import Source
from opkiln.torch.layout import inverse
from opkiln.torch.operators.program import program_of
from opkiln.torch.operators.run import run

Positions = tuple[int, ...]


class Pass:
    """A program, with its arguments in the order of the graph that it came from."""

    def __init__(self, text: str, input_slots: str, output_slots: str) -> None:
        slots = _numbers(input_slots)
        self._text = text
        self._input_order = inverse(slots)
        self._output_order = [slot - len(slots) for slot in _numbers(output_slots)]
        program = program_of(text)
        self.inputs = [program.inputs[slot] for slot in slots]
        self.output_count = len(program.outputs)
        self.has_float_output = any(is_float(y.dtype) for y in program.outputs)

    def meets_preconditions(self, shapes: Sequence[Sequence[int]]) -> bool:
        return program_of(self._text).meets_preconditions([shapes[i] for i in self._input_order])

    def __call__(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        outputs = run([inputs[position] for position in self._input_order], self._text)
        return [outputs[slot] for slot in self._output_order]


@dataclass(frozen=True)
class _Passes:
    forward: Pass
    backward: Pass
    saved: Positions


class Differentiable:
    """The graph `source`, or what comes of taking gradients for each of `steps` in turn.

    `dtypes` replace those of its inputs. Raises GraphError.
    """

    def __init__(
        self, source: Source, dtypes: Sequence[str] = (), steps: tuple[Positions, ...] = ()
    ) -> None:
        self._source, self._dtypes, self._steps = source, dtypes, steps
        _, *parts = self._graphs(wanted=())
        self.plain = Pass(*parts)
        self.passes = functools.cache(self._passes)
        self.derivative = functools.cache(self._derivative)

    def __call__(self, inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        if not needs_autograd(inputs):
            return self.plain(inputs)
        results: Sequence[torch.Tensor] = _Function.apply(self, *inputs)
        return results

    def _graphs(self, wanted: Positions) -> list[str]:
        try:
            contents = request.contents_of(self._source)
            return relay.operator_graphs(contents, self._dtypes, wanted, *self._steps)
        except GraphError as error:
            raise request.explained(error, self._source) from None

    def _passes(self, wanted: Positions) -> _Passes:
        saved, *parts = self._graphs(wanted)
        return _Passes(Pass(*parts[:3]), Pass(*parts[3:]), _numbers(saved))

    def _derivative(self, wanted: Positions) -> "Differentiable":
        return Differentiable(self._source, self._dtypes, (*self._steps, wanted))


def needs_autograd(inputs: Sequence[torch.Tensor]) -> bool:
    """Also for tangents, so that autograd refuses them where a kernel would drop them."""
    if torch.is_grad_enabled() and any(x.requires_grad for x in inputs):
        return True
    return any(map(has_tangent, inputs))


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Differentiable, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.graph = graph
        ctx.wanted = tuple(i for i, x in enumerate(inputs) if x.requires_grad)
        if not ctx.wanted or not graph.plain.has_float_output:
            return tuple(graph.plain(inputs))
        passes = graph.passes(ctx.wanted)
        outputs = passes.forward(inputs)
        ctx.save_for_backward(*inputs, *(outputs[position] for position in passes.saved))
        return tuple(outputs[: graph.plain.output_count])

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        count = len(ctx.graph.plain.inputs)
        tensors = ctx.saved_tensors
        arguments = [*tensors[:count], *floats_among(gradients)]
        if torch.is_grad_enabled():
            # What was saved depends on the inputs too, so it is computed from them again.
            found = ctx.graph.derivative(ctx.wanted)(arguments)
        else:
            found = ctx.graph.passes(ctx.wanted).backward([*arguments, *tensors[count:]])
        by_position = dict(zip(ctx.wanted, found, strict=True))
        return None, *map(by_position.get, range(count))


def floats_among(tensors: Sequence[torch.Tensor | None]) -> list[torch.Tensor]:
    return [x for x in tensors if x is not None and x.is_floating_point()]


def _numbers(text: str) -> Positions:
    return tuple(map(int, text.split()))

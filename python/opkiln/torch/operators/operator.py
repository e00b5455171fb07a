"""opkiln.torch.operator."""

import functools
import re
import secrets
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._library.custom_ops import CustomOpDef

from opkiln.errors import ArgumentError, GradientError
from opkiln.request import Source
from opkiln.torch.layout import DTYPES
from opkiln.torch.operators.differentiable import Differentiable, floats_among, needs_autograd
from opkiln.torch.operators.sources import FunctionSource, GraphSource, Parameter, Shape
from opkiln.torch.sizes import hint

Definition = Source | Callable[..., Any]

_library = torch.library.Library("opkiln", "FRAGMENT")


def operator(source: Definition | None = None, /, *, backward: Definition | None = None) -> Any:
    """Makes a differentiable PyTorch operator of a graph, a function or an `@opkiln.operator`.

    `backward` replaces the derived gradients. It takes the gradient of each result that is a float
    and then the same arguments, and returns the gradient of each tensor that is a float.
    """
    if source is None:
        return functools.partial(operator, backward=backward)
    if backward is None or isinstance(backward, Operator):
        return Operator(source, backward)
    return Operator(source, Operator(backward, None))


class Operator(CustomOpDef):
    """It decomposes into opkiln::run, so autograd and the compilers need no rule for it.

    It is a CustomOpDef only so that torch.library.opcheck takes it.
    """

    def __init__(self, source: Definition, backward: "Operator | None") -> None:
        self._source = FunctionSource(source) if callable(source) else GraphSource(source)
        self._definition, self._backward = source, backward
        self._specialize = functools.lru_cache(maxsize=1024)(self._source.specialize)
        if callable(source):
            self.__doc__, self.__module__ = source.__doc__, source.__module__
        # PyTorch's caches know only the name, and a function may change between runs.
        self._namespace = "opkiln"
        self._name = f"op_{re.sub(r'[^A-Za-z0-9_]', '', self._source.name)}_{secrets.token_hex(8)}"
        _library.define(
            self._name + _schema(self._source.parameters), tags=[torch.Tag.pt2_compliant_tag]
        )
        _library.impl(self._name, self._decompose, "CompositeImplicitAutograd")
        self._opoverload = getattr(torch.ops.opkiln, self._name).default

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        results = self._opoverload(*args, **kwargs)
        return results[0] if len(results) == 1 else tuple(results)

    def __reduce__(self) -> Any:
        # As a decorator, it has taken the name by which its function would be pickled.
        if getattr(sys.modules.get(self.__module__), self._source.name, None) is self:
            return self._source.name
        return Operator, (self._definition, self._backward)

    def __deepcopy__(self, _memo: object) -> "Operator":
        return self

    def _decompose(self, *args: Any, **kwargs: Any) -> list[torch.Tensor]:
        # The dispatcher leaves out the arguments that equal their defaults.
        arguments = {
            p.name: p.value_for(args[i] if i < len(args) else kwargs.get(p.name, p.default))
            for i, p in enumerate(self._source.parameters)
        }
        tensors = {name: x for name, x in arguments.items() if isinstance(x, torch.Tensor)}
        if not tensors:
            raise ArgumentError("an operator needs at least one tensor")
        constants = tuple((name, _fixed(x)) for name, x in arguments.items() if name not in tensors)
        graph = self._specialize(tuple(map(_describe, tensors, tensors.values())), constants)
        inputs = list(tensors.values())
        if self._backward is None or not needs_autograd(inputs):
            return list(graph(inputs))
        is_given = [p.name in tensors for p in self._source.parameters if p.is_tensor]
        backward = functools.partial(self._backward._call_as_backward, is_given, dict(constants))
        return list(_WithBackward.apply(graph, backward, *inputs))

    def _call_as_backward(
        self,
        is_given: Sequence[bool],
        constants: dict[str, object],
        gradients: Sequence[torch.Tensor],
        inputs: Sequence[torch.Tensor],
    ) -> list[torch.Tensor]:
        """Tensors go by position, and constants by name."""
        own, remaining = self._source.parameters, iter(inputs)
        tensors = [*gradients, *(next(remaining) if given else None for given in is_given)]
        arguments = {p.name: constants[p.name] for p in own if p.name in constants}
        arguments |= dict(zip((p.name for p in own if p.is_tensor), tensors, strict=False))
        results: list[torch.Tensor] = self._opoverload(**arguments)
        return results


class _WithBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Differentiable, backward: Any, *inputs: torch.Tensor) -> Any:
        ctx.run_backward = backward
        ctx.save_for_backward(*inputs)
        return tuple(graph.plain(inputs))

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        inputs = ctx.saved_tensors
        found = ctx.run_backward(floats_among(gradients), inputs)
        if len(found) != len(floats_among(inputs)):
            raise GradientError(
                f"backward must return a gradient for each of {len(floats_among(inputs))} float "
                f"tensors, but returns {len(found)}"
            )
        remaining = iter(found)
        return None, None, *(next(remaining) if x.is_floating_point() else None for x in inputs)


def _schema(parameters: Sequence[Parameter]) -> str:
    parts: list[str] = []
    for p in parameters:
        if p.is_keyword_only and "*" not in parts:
            parts.append("*")
        parts.append(p.declaration)
    return f"({', '.join(parts)}) -> Tensor[]"


def _describe(name: str, x: torch.Tensor) -> tuple[str, str, Shape]:
    """It adds no guard for a symbolic size. opkiln::run adds those that its program needs."""
    if x.dtype not in DTYPES:
        raise ArgumentError(f"{name} has the dtype {x.dtype}, which kernels lack")
    return (
        name,
        DTYPES[x.dtype],
        tuple(str(n) if (size := hint(n)) is None else size for n in x.shape),
    )


def _fixed(constant: object) -> object:
    """A constant is compiled in, so a symbolic one needs a guard."""
    if isinstance(constant, torch.SymInt):
        return int(constant)
    return float(constant) if isinstance(constant, torch.SymFloat) else constant

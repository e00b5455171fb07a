"""What an operator is made from, and its graph for one call's arguments."""

import functools
import inspect
import keyword
import math
import re
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opkiln import graph, relay, request
from opkiln.arrays.types import TensorType
from opkiln.custom import CustomOperator
from opkiln.errors import ArgumentError
from opkiln.request import Source
from opkiln.torch.operators.differentiable import Differentiable
from opkiln.torch.operators.program import evaluate
from opkiln.torch.operators.tensor_value import TensorScope

# A size that depends on data has a name in place of a number.
Shape = tuple[int | str, ...]
# Each argument that is not None, by name: a tensor's dtype and shape, or a constant.
Tensors = tuple[tuple[str, str, Shape], ...]
Constants = tuple[tuple[str, object], ...]

_CONSTANT_TYPES = ("bool", "float", "int", "str")
_INPUT = re.compile(r'^input ("(?:\\.|[^"\\])*"|[^:]+): (\w+(?:\[[^]]*\])?)', re.M)


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str = "Tensor"  # As in a schema of torch.library.
    default: object = inspect.Parameter.empty
    is_keyword_only: bool = False

    @property
    def declaration(self) -> str:
        if self.default is inspect.Parameter.empty:
            return f"{self.kind} {self.name}"
        if isinstance(self.default, float) and not math.isfinite(self.default):
            return f"float? {self.name}=None"  # A schema cannot spell it.
        return f"{self.kind} {self.name}={self.default!r}"

    def value_for(self, given: object) -> object:
        return self.default if given is None and not self.kind.endswith("?") else given

    @property
    def is_tensor(self) -> bool:
        return self.kind.startswith("Tensor")


class GraphSource:
    """Its inputs may get other dtypes than it declares, as far as its statements allow."""

    name = "graph"

    def __init__(self, source: Source) -> None:
        # A file is read now, since it may change.
        self._source = source if isinstance(source, graph.Graph) else request.contents_of(source)
        self._declared = Differentiable(self._source)
        inputs = _INPUT.findall(relay.differentiate(request.contents_of(self._source), []))
        self._spelt = [spelt for _, spelt in inputs]
        self.parameters = [
            Parameter(name if name.isidentifier() and not keyword.iskeyword(name) else f"input_{i}")
            for i, (name, _) in enumerate(inputs)
        ]
        self._with_dtypes = functools.cache(functools.partial(Differentiable, self._source))

    def specialize(self, tensors: Tensors, _constants: Constants) -> Differentiable:
        declared = self._declared.plain.inputs
        self._check_shapes(declared, tensors)
        dtypes = tuple(dtype for _, dtype, _ in tensors)
        is_as_declared = dtypes == tuple(x.dtype for x in declared)
        return self._declared if is_as_declared else self._with_dtypes(dtypes)

    def _check_shapes(self, declared: Sequence[TensorType], tensors: Tensors) -> None:
        sizes: dict[str, int | str] = {}
        for given, (_, _, shape) in zip(declared, tensors, strict=True):
            sizes = dict(zip(map(str, given.shape), shape, strict=False)) | sizes
        if any(isinstance(size, str) for size in sizes.values()):
            return
        for fits in (_has_rank, functools.partial(_has_sizes, sizes)):
            for given, spelt, (name, _, shape) in zip(declared, self._spelt, tensors, strict=True):
                if not fits(given, shape):
                    raise ArgumentError(
                        f"{name} is declared as {spelt}, which its shape {list(shape)} does not "
                        "fit beside the other arguments"
                    )


def _has_rank(given: TensorType, shape: Shape) -> bool:
    return len(given.shape) == len(shape)


def _has_sizes(sizes: Mapping[str, Any], given: TensorType, shape: Shape) -> bool:
    return tuple(evaluate(extent, sizes) for extent in given.shape) == shape


class FunctionSource:
    """It is traced with names for as many sizes as it allows, so few traces serve all calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._signature = inspect.signature(function, eval_str=True)
        self.name: str = getattr(function, "__name__", "function")
        self.parameters = list(map(self._describe, self._signature.parameters.values()))
        self._trace_if_possible = functools.lru_cache(maxsize=1024)(self._try_to_trace)

    def specialize(self, tensors: Tensors, constants: Constants) -> Differentiable:
        shapes: list[Any] = [shape for _, _, shape in tensors]
        is_known = all(isinstance(size, int) for shape in shapes for size in shape)
        for fixed_axes in range(max(map(len, shapes))):
            found = self._trace_if_possible(_with_names(tensors, fixed_axes), constants)
            # Only on a fixed axis is a slice cut off at the end, as PyTorch's is.
            if found and (not is_known or found.plain.meets_preconditions(shapes)):
                return found
        return self._trace(_with_names(tensors, fixed_axes=None), constants)

    def _describe(self, parameter: inspect.Parameter) -> Parameter:
        name, default = parameter.name, parameter.default
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(
                f"an operator needs a name for each parameter, so cannot take {parameter}"
            )
        is_keyword_only = parameter.kind == parameter.KEYWORD_ONLY
        if isinstance(self._function, CustomOperator) and not is_keyword_only:
            # If it is left out, the definition's own default applies.
            return (
                Parameter(name) if default is parameter.empty else Parameter(name, "Tensor?", None)
            )
        annotated = typing.get_args(parameter.annotation) or [parameter.annotation]
        kinds = [getattr(kind, "__name__", "") for kind in (*annotated, type(default))]
        is_optional = "NoneType" in kinds
        if kind := next((kind for kind in kinds if kind in _CONSTANT_TYPES), None):
            return Parameter(name, kind + "?" * is_optional, default, is_keyword_only)
        if is_keyword_only or (default is not None and default is not parameter.empty):
            raise TypeError(
                f"the parameter {name} needs one of the types {', '.join(_CONSTANT_TYPES)}"
            )
        return Parameter(name, "Tensor?" if default is None else "Tensor", default)

    def _try_to_trace(self, tensors: Tensors, constants: Constants) -> Differentiable | None:
        try:
            return self._trace(tensors, constants)
        except Exception:  # It may need a number where it got a name. If not, it raises again.
            return None

    def _trace(self, tensors: Tensors, constants: Constants) -> Differentiable:
        arguments: dict[str, Any] = dict.fromkeys(self._signature.parameters) | dict(constants)
        with TensorScope().entered() as scope:
            for name, dtype, shape in tensors:
                arguments[name] = graph.declare_input(name, dtype + scope.spell(shape))
            if isinstance(self._function, CustomOperator):
                results = self._function(**arguments)
            else:
                bound = inspect.BoundArguments(self._signature, arguments)  # type: ignore[arg-type]
                results = self._function(*bound.args, **bound.kwargs)
            for i, value in enumerate(graph.name_results(results).values()):
                graph.declare_output(f"result.{i}", value)
        return Differentiable(graph.finish(scope))


def _with_names(tensors: Tensors, fixed_axes: int | None) -> Tensors:
    """Equal sizes share a name. Those of the last `fixed_axes`, or of all, stay, as do 0 and 1."""
    fixed = {0, 1} | {
        size
        for _, _, shape in tensors
        for size in shape[::-1][:fixed_axes]
        if isinstance(size, int)
    }
    names: dict[int | str, str] = {}

    def spelt(size: int | str) -> int | str:
        return size if size in fixed else names.setdefault(size, f"size{len(names)}")

    return tuple((name, dtype, tuple(map(spelt, shape))) for name, dtype, shape in tensors)

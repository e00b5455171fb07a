"""Graphs from Python functions."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opkiln.locations import Located
from opkiln.value import Operand, Scope, Value, dtype_name, quote

Results = Value | Sequence[Value] | Mapping[str, Value] | None


@dataclass(frozen=True)
class Graph:
    """A request in the text form."""

    text: str

    def __str__(self) -> str:
        return self.text


def trace(function: Callable[..., Results], /, *types: object, **named_types: object) -> Graph:
    """Calls `function` once, on values of these types, and records the operators that it applies.

    A type is written as in the text form, such as "f32[batch, 768]", or as a pair such as
    (torch.int8, ["batch", 768]), or is an array to take the dtype and shape from. The function
    returns its outputs: a value, several, or a dict by name.
    """
    # Here, so that a job which only fetches kernels need not import NumPy.
    from opkiln.arrays.array import ArrayScope

    bound = inspect.signature(function).bind(*types, **named_types)
    with ArrayScope().entered() as scope:
        for name, given in bound.arguments.items():
            bound.arguments[name] = _declare_all(name, given)
        for name, value in name_results(function(*bound.args, **bound.kwargs)).items():
            declare_output(name, value)
    return finish(scope)


def assign(target: Value, value: Operand) -> None:
    """Overwrites an input in place. Operators that follow read the new contents from `target`."""
    scope = Scope.current()
    scope.add(f"assign {scope.spell(target)} = {scope.spell(value)}")


def declare_input(name: str, type_text: str) -> Value:
    scope = Scope.current()
    value = scope.new_value(quote(name))
    scope.add(f"input {value.name}: {type_text}")
    return value


def declare_output(name: str, value: Value) -> None:
    scope = Scope.current()
    scope.add(f"output {quote(name)} = {scope.spell(value)}")


def finish(scope: Scope) -> Graph:
    lines = ["opkiln 1", *scope.definitions.values(), *scope.statements, ""]
    return Graph(Located.joined(lines) if scope.is_traced else "\n".join(lines))


def name_results(results: Results) -> Mapping[str, Value]:
    if isinstance(results, Mapping):
        return results
    values = () if results is None else results if isinstance(results, Sequence) else [results]
    return {f"result.{i}": value for i, value in enumerate(values)}


def _declare_all(name: str, given: Any) -> Any:
    if isinstance(given, dict):
        return {key: _declare_all(key, item) for key, item in given.items()}
    if isinstance(given, tuple) and len(given) == 2 and (dtype := dtype_name(given[0])):
        return declare_input(name, dtype + Scope.current().spell(given[1]))
    if isinstance(given, tuple | list):
        return tuple(_declare_all(f"{name}.{i}", item) for i, item in enumerate(given))
    if isinstance(given, str):
        return declare_input(name, given)
    if not hasattr(given, "dtype"):
        raise TypeError(f"{name} needs a type such as 'f32[4, 8]', or an array; got {given!r}")
    return declare_input(name, f"{str(given.dtype).rpartition('.')[2]}{list(given.shape)}")

"""Custom operators from Python functions."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from opkiln.graph import Results, name_results
from opkiln.locations import Located
from opkiln.value import Scope, Value, apply_many, quote

_ATTRIBUTE_TYPES = {"bool": "bool", "float": "float", "int": "int", "str": "word"}


def operator(
    function: Callable[..., Results] | None = None,
    /,
    *,
    name: str | None = None,
    fusion: str | None = None,
    dtypes: Sequence[str] = (),
    backward: Callable[..., Results] | None = None,
) -> Any:
    """Makes a function a custom operator, which a graph defines once and may use many times.

    Positional parameters are operands, and keyword-only ones attributes. An annotation gives the
    rest of a parameter's declaration: `int`, `float`, `bool`, `str` for a word, or
    `Annotated[Value, "index[n]"]`. `fusion` and each row of `dtypes` are as in the text form.

    `backward` replaces the derived gradients. It takes the results' gradients and then the same
    arguments, and returns a gradient for each operand that is a float.
    """
    if function is None:
        return functools.partial(
            operator, name=name, fusion=fusion, dtypes=dtypes, backward=backward
        )
    rules = [f"dtypes {row}" for row in dtypes] + ([f"fusion {fusion}"] if fusion else [])
    name = name or function.__name__
    if backward is not None and not isinstance(backward, CustomOperator):
        backward = CustomOperator(backward, f"{name}_backward", [], None)
    return CustomOperator(function, name, rules, backward)


class CustomOperator:
    def __init__(
        self,
        function: Callable[..., Results],
        name: str,
        rules: list[str],
        backward: "CustomOperator | None",
    ) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._name = name
        self._rules = rules + ([f"backward {backward._name}"] if backward else [])
        self._backward = backward
        self._result_count = 0

    def __call__(self, *operands: object, **named: object) -> Any:
        self._add_to(Scope.current().definitions)
        results = apply_many(self._name, self._result_count, *operands, **named)
        return results[0] if len(results) == 1 else results

    def _add_to(self, definitions: dict[object, str]) -> None:
        if self._backward:
            self._backward._add_to(definitions)
        if self not in definitions:
            definitions[self] = self._define(Scope(definitions, is_traced=True))

    def _define(self, body: Scope) -> str:
        parameters = inspect.signature(self._function, eval_str=True).parameters.values()
        with body.entered():
            values = {p.name: Value(body, quote(p.name)) for p in parameters}
            results = name_results(self._function(**values))
        self._result_count = len(results)
        ends = [f"{quote(name)} = {body.spell(value)}" for name, value in results.items()]
        head = ", ".join(_declare(parameter, body) for parameter in parameters)
        first = f"operator {self._name}({head}) -> {', '.join(map(quote, results))} {{"
        lines = Located.joined([*self._rules, *body.statements, *ends], indent="  ")
        return Located.joined([Located.here(first), lines, "}"])


def _declare(parameter: inspect.Parameter, body: Scope) -> str:
    kind = next(iter(getattr(parameter.annotation, "__metadata__", ())), None)
    if kind is None and parameter.kind == parameter.KEYWORD_ONLY:
        is_annotated = parameter.annotation is not parameter.empty
        python_type = parameter.annotation if is_annotated else type(parameter.default)
        kind = _ATTRIBUTE_TYPES.get(getattr(python_type, "__name__", ""))
        if kind is None:
            raise TypeError(f"the attribute {parameter.name} needs a type, such as int or float")
    text = quote(parameter.name) + ("?" if parameter.default is None else "")
    text += f": {kind}" if kind else ""
    if parameter.default is None or parameter.default is parameter.empty:
        return text
    return f"{text} = {body.spell(parameter.default)}"

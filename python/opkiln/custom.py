"""Custom operators from Python functions."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from opkiln.graph import Results, name_results
from opkiln.value import Scope, Value, apply_many, quote

_ATTRIBUTE_TYPES = {"bool": "bool", "float": "float", "int": "int", "str": "word"}


def operator(
    function: Callable[..., Results] | None = None,
    /,
    *,
    name: str | None = None,
    fusion: str | None = None,
    dtypes: Sequence[str] = (),
) -> Any:
    """Makes a function a custom operator, which a graph defines once and may use many times.

    Positional parameters are operands, and keyword-only ones attributes. An annotation gives the
    rest of a parameter's declaration: `int`, `float`, `bool`, `str` for a word, or
    `Annotated[Value, "index[n]"]`. `fusion` and each row of `dtypes` are as in the text form.
    """
    if function is None:
        return functools.partial(operator, name=name, fusion=fusion, dtypes=dtypes)
    rules = [f"dtypes {row}" for row in dtypes] + ([f"fusion {fusion}"] if fusion else [])
    return CustomOperator(function, name or function.__name__, rules)


class CustomOperator:
    def __init__(self, function: Callable[..., Results], name: str, rules: list[str]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._name = name
        self._rules = rules
        self._result_count = 0

    def __call__(self, *operands: object, **named: object) -> Any:
        definitions = Scope.current().definitions
        if self not in definitions:
            definitions[self] = self._define(Scope(definitions))
        results = apply_many(self._name, self._result_count, *operands, **named)
        return results[0] if len(results) == 1 else results

    def _define(self, body: Scope) -> str:
        parameters = inspect.signature(self._function, eval_str=True).parameters.values()
        with body.entered():
            values = {p.name: Value(body, quote(p.name)) for p in parameters}
            results = name_results(self._function(**values))
        self._result_count = len(results)
        ends = [f"{quote(name)} = {body.spell(value)}" for name, value in results.items()]
        head = ", ".join(_declare(parameter, body) for parameter in parameters)
        lines = "".join(f"  {line}\n" for line in (*self._rules, *body.statements, *ends))
        return f"operator {self._name}({head}) -> {', '.join(map(quote, results))} {{\n{lines}}}"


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

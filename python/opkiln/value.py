"""Tensors of a graph that is being written. Each operator adds one statement of the text form."""

from __future__ import annotations

import itertools
import numbers
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from opkiln.errors import GraphError
from opkiln.locations import Located

if TYPE_CHECKING:
    from opkiln.arrays.types import TensorType

Extent: TypeAlias = int | str  # Such as 768, "batch" or "12*heads".
Operand: TypeAlias = "Value | float | Sequence[Operand]"

LONG_DTYPE_NAMES = {
    "bool": "bool",
    "bf16": "bfloat16",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_KEYWORD = re.compile(
    "as|assign|backward|dtypes|false|fusion|inf|input|nan|operator|opkiln|output|true", re.I
)
_scope: ContextVar[Scope] = ContextVar("opkiln scope")


def quote(name: str) -> str:
    if _PLAIN_NAME.fullmatch(name) and not _KEYWORD.fullmatch(name):
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def dtype_name(dtype: object) -> str | None:
    """Such as "int8", for a dtype of PyTorch's or NumPy's. It imports neither."""
    kind = dtype if isinstance(dtype, type) else type(dtype)
    if kind.__module__.partition(".")[0] not in ("numpy", "torch"):
        return None
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    name = name.removesuffix("_")  # NumPy 1 has bool_.
    return name if name in LONG_DTYPE_NAMES.values() else None


class Scope:
    """The statements of a graph, or of a custom operator's body."""

    follows_torch = False

    def __init__(
        self, definitions: dict[object, str] | None = None, *, is_traced: bool = False
    ) -> None:
        """If `is_traced`, each statement remembers the user's line, for errors to name."""
        self.is_traced = is_traced
        self.statements: list[str] = []
        # The text of the custom operators in use, each after those that it needs.
        self.definitions = {} if definitions is None else definitions
        self._numbers = itertools.count()

    @staticmethod
    def current() -> Scope:
        scope = _scope.get(None)
        if scope is None:
            raise GraphError("operators work only in a function that opkiln.trace calls")
        return scope

    @staticmethod
    def hides_sizes() -> bool:
        """Whether the user's function expects numbers where it gets named dimensions."""
        scope = _scope.get(None)
        return scope is not None and scope.follows_torch

    @contextmanager
    def entered(self) -> Iterator[Scope]:
        token = _scope.set(self)
        try:
            yield self
        finally:
            _scope.reset(token)

    def add(self, statement: str) -> None:
        self.statements.append(Located.here(statement) if self.is_traced else statement)

    def new_name(self) -> str:
        # The dot keeps these names apart from those of Python parameters.
        return f"v.{next(self._numbers)}"

    def new_value(self, name: str) -> Value:
        return Value(self, name)

    def type_of(self, _value: Value) -> TensorType | None:
        """None where it is not known, as in a custom operator's body."""
        return None

    def define(self, expression: str, count: int = 1) -> tuple[Value, ...]:
        values = tuple(self.new_value(self.new_name()) for _ in range(count))
        self.add(f"{', '.join(value.name for value in values)} = {expression}")
        return values

    def spell(self, argument: object) -> str:
        match argument:
            case Value():
                if argument.scope is not self:
                    raise GraphError(f"{argument.name} belongs to another graph or operator")
                return argument.name
            case str():
                return argument
            case bool():
                return "true" if argument else "false"
            case numbers.Integral():
                return str(int(argument))
            case numbers.Real():
                return repr(float(argument))
            case Sequence():
                return f"[{', '.join(map(self.spell, argument))}]"
        if name := dtype_name(argument):
            return name
        raise TypeError(f"a {type(argument).__name__} cannot be part of a graph; make it an input")

    def call(self, operator: str, arguments: Sequence[object], named: dict[str, object]) -> str:
        parts = [self.spell(argument) for argument in arguments]
        parts += [f"{key}={self.spell(value)}" for key, value in named.items() if value is not None]
        return f"{operator}({', '.join(parts)})"


def apply(operator: str, /, *arguments: object, **named: object) -> Value:
    """Named arguments that are None are left out."""
    return apply_many(operator, 1, *arguments, **named)[0]


def apply_many(name: str, count: int, /, *arguments: object, **named: object) -> tuple[Value, ...]:
    scope = Scope.current()
    return scope.define(scope.call(name, arguments, named), count)


def _infix(left: Operand, symbol: str, right: Operand) -> Value:
    scope = Scope.current()
    return scope.define(f"{scope.spell(left)} {symbol} {scope.spell(right)}")[0]


class Value:
    """A tensor without contents. opkiln.trace makes a subclass, which behaves as NumPy's arrays do.

    Here `/` truncates integers, as in the text form. `&`, `|` and `~` are logical, and give bools.
    """

    # So that a NumPy scalar on the left leaves the operation to this class.
    __array_ufunc__: Any = None

    def __init__(self, scope: Scope, name: str) -> None:
        self.scope = scope
        self.name = name

    def __bool__(self) -> NoReturn:
        raise TypeError("a value is not known until the kernel runs; choose with ops.select")

    def __hash__(self) -> int:
        return id(self)

    def __add__(self, other: Operand) -> Value:
        return _infix(self, "+", other)

    def __radd__(self, other: Operand) -> Value:
        return _infix(other, "+", self)

    def __sub__(self, other: Operand) -> Value:
        return _infix(self, "-", other)

    def __rsub__(self, other: Operand) -> Value:
        return _infix(other, "-", self)

    def __mul__(self, other: Operand) -> Value:
        return _infix(self, "*", other)

    def __rmul__(self, other: Operand) -> Value:
        return _infix(other, "*", self)

    def __truediv__(self, other: Operand) -> Value:
        return _infix(self, "/", other)

    def __rtruediv__(self, other: Operand) -> Value:
        return _infix(other, "/", self)

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return _infix(self, "==", other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return _infix(self, "!=", other)

    def __lt__(self, other: Operand) -> Value:
        return _infix(self, "<", other)

    def __le__(self, other: Operand) -> Value:
        return _infix(self, "<=", other)

    def __gt__(self, other: Operand) -> Value:
        return _infix(self, ">", other)

    def __ge__(self, other: Operand) -> Value:
        return _infix(self, ">=", other)

    def __floordiv__(self, other: Operand) -> Value:
        return apply("floor_div", self, other)

    def __rfloordiv__(self, other: Operand) -> Value:
        return apply("floor_div", other, self)

    def __mod__(self, other: Operand) -> Value:
        return apply("floor_mod", self, other)

    def __rmod__(self, other: Operand) -> Value:
        return apply("floor_mod", other, self)

    def __pow__(self, other: Operand) -> Value:
        return apply("pow", self, other)

    def __rpow__(self, other: Operand) -> Value:
        return apply("pow", other, self)

    def __and__(self, other: Operand) -> Value:
        return apply("logical_and", self, other)

    def __or__(self, other: Operand) -> Value:
        return apply("logical_or", self, other)

    def __neg__(self) -> Value:
        return apply("neg", self)

    def __abs__(self) -> Value:
        return apply("abs", self)

    def __invert__(self) -> Value:
        return apply("logical_not", self)

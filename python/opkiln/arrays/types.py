"""The dtypes and shapes of a graph that is being traced. The compiler's own reader infers them."""

import re
from dataclasses import dataclass
from typing import NoReturn

from opkiln import relay
from opkiln.errors import GraphError
from opkiln.locations import Located, in_python_terms
from opkiln.value import Scope

_NAME = re.compile(r'[A-Za-z_][\w.]*|"(?:\\.|[^"\\])*"')
_TYPE = re.compile(r"(\w+)(?:\[(.*)\])?")
_LIST = re.compile(r"\[(.*?)\]")


class Formula(str):
    """An extent that is known only at launch. Arithmetic on it gives another formula."""

    __slots__ = ()

    def __add__(self, other: object) -> "Formula":
        return _combine(self, "+", other)

    def __radd__(self, other: object) -> "Formula":
        return _combine(other, "+", self)

    def __sub__(self, other: object) -> "Formula":
        return _combine(self, "-", other)

    def __rsub__(self, other: object) -> "Formula":
        return _combine(other, "-", self)

    def __mul__(self, other: object) -> "Formula":
        return _combine(self, "*", other)

    def __rmul__(self, other: object) -> "Formula":
        return _combine(other, "*", self)

    def __floordiv__(self, other: object) -> "Formula":
        return _combine(self, "//", other)

    def __bool__(self) -> bool:
        self._refuse()

    def __eq__(self, other: object) -> bool:
        is_same = str(self) == str(other)
        # A size of 0 or 1 is never hidden behind a name.
        is_told_apart = self.isidentifier() and isinstance(other, int) and other <= 1
        if (
            not (is_same or is_told_apart)
            and isinstance(other, int | Formula)
            and Scope.hides_sizes()
        ):
            self._refuse()
        return is_same

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        if Scope.hides_sizes():  # A dict of sizes would silently lack it.
            self._refuse()
        return hash(str(self))

    def _refuse(self, *_others: object) -> NoReturn:
        raise TypeError(f"the extent {self} is not known until the kernel runs")

    __lt__ = __le__ = __gt__ = __ge__ = _refuse


def _combine(left: object, symbol: str, right: object) -> Formula:
    if isinstance(left, int | Formula) and isinstance(right, int | Formula):
        return Formula(f"({left} {symbol} {right})")
    return NotImplemented  # type: ignore[no-any-return]


@dataclass(frozen=True)
class TensorType:
    dtype: str  # Such as "f32".
    shape: tuple[int | Formula, ...]

    @staticmethod
    def parse(text: str) -> "TensorType":
        match = _TYPE.fullmatch(text)
        assert match
        return TensorType(match[1], tuple(map(_extent, _split_at_commas(match[2] or ""))))

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


def _split_at_commas(text: str) -> list[str]:
    """But not at those within `min(a, b)`."""
    parts: list[str] = []
    for piece in filter(None, text.split(", ")):
        if parts and parts[-1].count("(") > parts[-1].count(")"):
            parts[-1] += f", {piece}"
        else:
            parts.append(piece)
    return parts


def _extent(text: str) -> int | Formula:
    if text.isdecimal():
        return int(text)
    return Formula(text if _NAME.fullmatch(text) else f"({text})")


class TypeTable:
    """Each statement is read once, and only if a type after it is asked for."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._read = 0
        self._types: dict[str, TensorType] = {}
        self._dimensions: set[str] = set()

    def type_of(self, name: str) -> TensorType:
        if name not in self._types:
            self._infer(self._scope.statements[self._read :])
            self._read = len(self._scope.statements)
        return self._types[name]

    def _infer(self, statements: list[str]) -> None:
        operands = self._types.keys() & _NAME.findall("\n".join(statements))
        lines = [
            *self._scope.definitions.values(),
            *(f'input "dimension {name}": bool[{name}]' for name in self._dimensions),
            *(f"input {name}: {self._types[name]}" for name in operands),
            *statements,
        ]
        text = Located.joined(lines)
        try:
            found = relay.infer_types(text)
        except GraphError as error:
            raise in_python_terms(error, text) from None
        self._types.update({name: TensorType.parse(spelt) for name, spelt in found.items()})
        for statement in statements:
            if statement.startswith("input "):
                extents = " ".join(_LIST.findall(statement.rpartition(":")[2]))
                self._dimensions |= set(_NAME.findall(extents)) - {"min", "max"}

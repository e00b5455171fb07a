"""A graph in the canonical form, which is what the operator opkiln::run is given."""

import ast
import functools
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opkiln.arrays.types import TensorType
from opkiln.torch.layout import DTYPES

TORCH_DTYPES = {name: dtype for dtype, name in DTYPES.items()}

_INPUT = re.compile(r"^input arg\d+: (\w+(?:\[[^]]*\])?).*\n", re.M)
_TYPED = re.compile(r"^(?:input )?(\w+): (\w+(?:\[[^]]*\])?)", re.M)
_OUTPUT = re.compile(r"^output (\w+)(?: = (\w+))?\n", re.M)
_REQUIRE = re.compile(r"^require (\d+) <= (.*) <= (\d+) (.*)$", re.M)
_DIMENSION = re.compile(r"d\d+")
_NAME = re.compile(r"\b(?:arg|t|d)\d+\b")
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


class Program:
    """Its inputs and outputs are arg0, arg1, ..., other tensors t0, ..., and dimensions d0, ...."""

    def __init__(self, text: str) -> None:
        types = dict(_TYPED.findall(text))
        self.inputs = [TensorType.parse(spelt) for spelt in _INPUT.findall(text)]
        self.output_names = [value or name for name, value in _OUTPUT.findall(text)]
        self.outputs = [TensorType.parse(types[name]) for name in self.output_names]
        self.statements = _OUTPUT.sub("", _INPUT.sub("", text)).splitlines()[1:]
        self.value_names = list(types)[len(self.inputs) :]
        self._preconditions = _REQUIRE.findall(text)
        # The first input and axis that has each dimension as its whole extent.
        self.places: dict[str, tuple[int, int]] = {}
        for position, given in enumerate(self.inputs):
            for axis, extent in enumerate(map(str, given.shape)):
                if _DIMENSION.fullmatch(extent):
                    self.places.setdefault(extent, (position, axis))

    def dimensions(self, shapes: Sequence[Sequence[Any]]) -> dict[str, Any]:
        return {name: shapes[position][axis] for name, (position, axis) in self.places.items()}

    def meets_preconditions(self, shapes: Sequence[Sequence[int]]) -> bool:
        values = self.dimensions(shapes)
        return all(
            int(least) <= evaluate(extent, values) <= int(most)
            for least, extent, most, _ in self._preconditions
        )

    def output_shapes(self, shapes: Sequence[Sequence[Any]]) -> list[list[Any]]:
        """Checks the inputs' shapes, which for symbolic sizes adds guards."""
        values = self.dimensions(shapes)
        for given, shape in zip(self.inputs, shapes, strict=True):
            for extent, size in zip(given.shape, shape, strict=True):
                torch._check(size == evaluate(extent, values), lambda: "the shapes do not fit")
        for least, extent, most, reason in self._preconditions:
            value = evaluate(extent, values)
            torch._check(value >= int(least), reason.__str__)
            if int(most) < 2**31:  # The compiler checks the limits that no tensor reaches.
                torch._check(value <= int(most), reason.__str__)
        return [[evaluate(extent, values) for extent in y.shape] for y in self.outputs]


@functools.lru_cache(maxsize=4096)
def program_of(text: str) -> Program:
    return Program(text)


def substitute(text: str, names: Mapping[str, object]) -> str:
    return _NAME.sub(lambda name: str(names.get(name[0], name[0])), text)


def evaluate(extent: int | str, values: Mapping[str, Any]) -> Any:
    """The text form's extents are also Python's expressions."""
    return extent if isinstance(extent, int) else _evaluate(_parsed(str(extent)), values)


@functools.lru_cache(maxsize=4096)
def _parsed(extent: str) -> ast.expr:
    return ast.parse(extent, mode="eval").body


def _evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(number):
            return number
        case ast.Name(name):
            return values[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, values)
        case ast.BinOp(left, symbol, right):
            return _ARITHMETIC[type(symbol)](_evaluate(left, values), _evaluate(right, values))
        case ast.Call(ast.Name("min"), operands):
            return functools.reduce(torch.sym_min, (_evaluate(x, values) for x in operands))
    raise ValueError(f"{ast.unparse(node)} is no extent")

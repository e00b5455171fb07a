"""Prints the module opkiln.ops.

usage: opkiln ops --json | write_python_ops.py > python/opkiln/ops.py
"""

import json
import sys
import textwrap
from typing import Any

HEAD = '''\
"""The operators of docs/operators.md, for functions that opkiln.trace calls."""

# Written by tools/write_python_ops.py.

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import NoReturn

from opkiln import relay
from opkiln.errors import GraphError
from opkiln.value import Extent, Operand, Value, apply, apply_many

# In a custom operator's body, an attribute may be one of the operator's own: a Value.
Bool = builtins.bool | Value
Int = int | Value
Float = float | Value
Word = str | int | Value
DType = object  # A name, or a dtype of PyTorch's or NumPy's.
Ints = Int | Sequence[Int]
Floats = Float | Sequence[Float]
Length = Extent | Value
Shape = Sequence[Length] | Value'''

ATTRIBUTE_TYPES = {"dtype": "DType", "extent": "Length", "number": "Float"}
RESULT_COUNTS = {
    "grad": "len(xs)",
    "split": "len(sizes) if isinstance(sizes, Sequence) else "
    "count if isinstance(count, int) else 1",
}

TAIL = '''\
def __getattr__(name: str) -> NoReturn:
    """The compiler's own message suggests an operator."""
    if not name.startswith("_"):
        try:
            relay.infer_types(f"y = {name}()")
        except GraphError as error:
            if "unknown operator" in str(error):
                raise AttributeError(str(error).partition(": ")[2]) from None
    raise AttributeError(f"module 'opkiln.ops' has no attribute {name!r}")'''


def declaration(parameter: dict[str, Any], annotation: str) -> str:
    if parameter["variadic"]:
        return f"*{parameter['name']}: {annotation}"
    if parameter["required"]:
        return f"{parameter['name']}: {annotation}"
    return f"{parameter['name']}: {annotation} | None = None"


def function(op: dict[str, Any]) -> str:
    typed = [(p, "Operand") for p in op["operands"]]
    typed += [(p, ATTRIBUTE_TYPES.get(p["type"], p["type"].title())) for p in op["attributes"]]
    # The signature has the order, in which operands and attributes may be mixed.
    listed = op["signature"].replace("(", ", ").replace("*", "").replace("?", "").replace(")", ",")
    listed = listed.replace(":", ",").replace(" =", ",")
    typed.sort(key=lambda pair: listed.index(f", {pair[0]['name']},"))
    parts = [declaration(*pair) for pair in typed]
    # Python has no required parameter after an optional one, unless it is given by name.
    for i in range(1, len(typed)):
        if typed[i][0]["required"] and not typed[i - 1][0]["required"]:
            parts.insert(i, "*")
            break
    head = ", ".join(parts)
    # What comes before a variadic operand must be passed by position too.
    variadic = next((i for i, (p, _) in enumerate(typed) if p["variadic"]), -1)
    passed = [
        "*" * p["variadic"] + p["name"] if i <= variadic else f"{p['name']}={p['name']}"
        for i, (p, _) in enumerate(typed)
    ]

    call, result = f'apply("{op["name"]}"', "Value"
    if "-> *" in op["signature"]:
        count = RESULT_COUNTS[op["name"]]
        call, result = f'apply_many("{op["name"]}", {count}', "tuple[Value, ...]"
    elif len(op["results"]) > 1:
        call, result = f'apply_many("{op["name"]}", {len(op["results"])}', "tuple[Value, ...]"
    paragraphs = (op["summary"], op["signature"])
    doc = "\n\n".join(textwrap.fill(text, 90) for text in paragraphs)
    body = f'"""{doc}\n"""\nreturn {", ".join([call, *passed])})'
    return f"def {op['name']}({head}) -> {result}:\n{textwrap.indent(body, '    ')}"


if __name__ == "__main__":
    print(HEAD, *map(function, json.load(sys.stdin)), TAIL, sep="\n\n\n")

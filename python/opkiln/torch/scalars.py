"""Numbers that do not fit their operator's dtype.

Eager mode raises for some of these, wraps others and widens yet others. So ATen is left to decide.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from opkiln.torch.lowering.call import aten
from opkiln.torch.translate import argument_of


class Range(NamedTuple):
    lowest: float
    highest: float
    has_infinities: bool  # And NaN.

    @staticmethod
    def of(dtype: torch.dtype) -> "Range":
        info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        return Range(info.min, info.max, dtype.is_floating_point)

    def holds(self, number: float) -> bool:
        is_special = isinstance(number, float) and not math.isfinite(number)
        return self.has_infinities if is_special else self.lowest <= number <= self.highest


def checked_numbers(node: Node) -> Iterator[tuple[Any, Range]]:
    """The arguments that ATen may convert with a check. A node stands for a run-time number."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return
    result = node.meta["val"]
    if not isinstance(result, torch.Tensor) or result.dtype == torch.bool:
        return
    for i, parameter in enumerate(node.target._schema.arguments):
        number = argument_of(node, i, parameter.name)
        # Where the schema asks for a tensor, a number is wrapped in one, and cast without a check.
        is_scalar = str(parameter.type) in ("number", "Optional[number]")
        if is_scalar and isinstance(number, int | float | Node):
            yield number, Range.of(result.dtype)


def overflow_refusal(node: Node) -> str | None:
    if any(not isinstance(x, Node) and not fits.holds(x) for x, fits in checked_numbers(node)):
        return "a number does not fit its dtype"
    if node.target is aten.masked_fill.Tensor:
        value, result = node.args[2], node.meta["val"]
        assert isinstance(value, Node)
        if torch.bool not in (given := value.meta["val"].dtype, result.dtype):
            (lowest, highest, _), fits = Range.of(given), Range.of(result.dtype)
            if not (fits.holds(lowest) and fits.holds(highest)):
                return "its value may not fit its dtype"
    return None

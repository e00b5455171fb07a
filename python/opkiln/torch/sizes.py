"""PyTorch's symbolic sizes as extents of the text form."""

import functools
import itertools
import weakref
from collections.abc import Iterable
from typing import Any, TypeAlias

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv, statically_known_true

from opkiln.value import Extent

Size: TypeAlias = int | torch.SymInt

# By expression and by the number of guards at the time.
_constants: weakref.WeakKeyDictionary[ShapeEnv, dict[tuple[sympy.Expr, int], int | None]]
_constants = weakref.WeakKeyDictionary()


class Dimensions:
    """Names the factors of symbolic sizes in order of appearance, so equal layers read alike.

    A factor such as `s0 - 1` becomes a dimension of its own, since a tensor often gives its value
    where nothing gives that of `s0`.
    """

    def __init__(self) -> None:
        self.names: dict[sympy.Expr, str] = {}

    def extent(self, size: Any) -> Extent:
        return size if isinstance(size, int) else self._spell(size.node.expr, size.node.shape_env)

    def stride(self, size: Any) -> Extent:
        if isinstance(size, int):
            return size
        return self._spell(_without_guards(size.node.expr), size.node.shape_env)

    def extents(self, sizes: Iterable[Any]) -> list[Extent]:
        return [self.extent(size) for size in sizes]

    def _spell(self, expression: sympy.Expr, env: ShapeEnv) -> Extent:
        coefficient, factors = _factorise(expression)
        return product([coefficient, *(self._spell_factor(factor, env) for factor in factors)])

    def _spell_factor(self, factor: sympy.Expr, env: ShapeEnv) -> Extent:
        value = None if factor.is_Atom else _guarded_value(factor, env)
        return self.names.setdefault(factor, f"d{len(self.names)}") if value is None else value


class EqualSizes:
    """Spells alike those sizes of one operator's tensors that are equal, as `n` and `2*(n//2)`.

    A guard may say so, or else the operator does: `alike` has the sizes that must broadcast.
    """

    def __init__(
        self,
        dimensions: Dimensions,
        tensors: Iterable[torch.Tensor],
        alike: Iterable[tuple[Size, Size]],
    ) -> None:
        self._dimensions = dimensions
        self._firsts: dict[Extent, Extent] = {}
        sizes = {n if isinstance(n, int) else n.node.expr: n for x in tensors for n in x.shape}
        self._order = list(dict.fromkeys(map(dimensions.extent, sizes.values())))
        for a, b in alike:
            # A size of 1 broadcasts to any other.
            if hint(a) == hint(b) and hint(a) not in (None, 1):
                self._join(a, b)
        for a, b in itertools.combinations(sizes.values(), 2):
            if hint(a) == hint(b) and self.extent(a) != self.extent(b) and is_known_equal(a, b):
                self._join(a, b)

    def _join(self, a: Size, b: Size) -> None:
        first, second = sorted(
            self.extents([a, b]), key=lambda n: (isinstance(n, str), self._order.index(n))
        )
        self._firsts = {
            own: first if other == second else other for own, other in self._firsts.items()
        }
        self._firsts[second] = first

    def extent(self, size: Size) -> Extent:
        own = self._dimensions.extent(size)
        return self._firsts.get(own, own)

    def extents(self, sizes: Iterable[Size]) -> list[Extent]:
        return [self.extent(size) for size in sizes]


def hint(size: Size) -> int | None:
    """Its value while it was traced. It has none if it depends on data."""
    value = size if isinstance(size, int) else size.node.hint
    return None if value is None else int(value)


def is_known_equal(a: Size, b: Size) -> bool:
    """Adds no guard."""
    return hint(a) == hint(b) and statically_known_true(a == b)


def _guarded_value(expression: sympy.Expr, env: ShapeEnv) -> int | None:
    """If a guard ties it to a number, as in `n // 4 == 1`. PyTorch then lets it broadcast."""
    known, key = _constants.setdefault(env, {}), (expression, len(env.guards))
    if key not in known:
        size = env.create_symintnode(expression, hint=None) if expression.is_integer else None
        value = None if size is None else hint(size)
        known[key] = value if value is not None and statically_known_true(size == value) else None
    return known[key]


def product(extents: Iterable[Extent]) -> Extent:
    """Spelt in one way, so that equal products compare equal."""
    coefficient, names = 1, []
    for extent in extents:
        for factor in [extent] if isinstance(extent, int) else extent.split("*"):
            if isinstance(factor, int) or factor.isdigit():
                coefficient *= int(factor)
            else:
                names.append(factor)
    if not names or coefficient == 0:
        return coefficient
    return "*".join(([] if coefficient == 1 else [str(coefficient)]) + sorted(names))


@functools.lru_cache(maxsize=4096)
def _factorise(expression: sympy.Expr) -> tuple[int, tuple[sympy.Expr, ...]]:
    if expression.is_Integer:
        return int(expression), ()
    coefficient, rest = (
        sympy.factor(expression) if expression.is_Add else expression
    ).as_coeff_Mul()
    if not coefficient.is_Integer or coefficient < 0:
        return 1, (expression,)
    scale, factors = int(coefficient), []
    for factor in sympy.Mul.make_args(rest):
        base, exponent = factor.as_base_exp()
        is_power = exponent.is_Integer and exponent > 0
        factors += [base] * int(exponent) if is_power else [factor]
    return scale, tuple(factors)


@functools.lru_cache(maxsize=4096)
def _without_guards(stride: sympy.Expr) -> sympy.Expr:
    """PyTorch multiplies strides by max(1, n). Those of an empty tensor do not matter here."""
    return stride.replace(
        lambda e: type(e).__name__ == "Max" and len(e.args) == 2 and e.args[0] == 1,
        lambda e: e.args[1],
    )

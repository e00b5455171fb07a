"""A graph of many uses of one operator, each with the result that its formula gives."""

import re
import zlib
from dataclasses import dataclass

import numpy as np
from dtypes import FLOATS, FORMATS, arithmetic, convert, decode, edge_values, encode, storage

CASES = {}  # By name: a function that fills a Graph.


def case(*operators):
    def register(fill):
        for operator in operators:
            assert operator not in CASES, f"{operator} has two cases"
            CASES[operator] = fill
        return fill

    return register


@dataclass
class Input:
    name: str
    dtype: str
    values: np.ndarray

    def __str__(self):
        return self.name


@dataclass
class Expected:
    label: str
    dtype: str
    values: np.ndarray
    error: np.ndarray | None  # What the arithmetic may add before the result is rounded.
    signed_zeros: bool

    def mismatch(self, stored):
        if stored.dtype != storage(self.dtype) or stored.shape != self.values.shape:
            wanted = f"{self.dtype}{list(self.values.shape)}"
            return f"{self.label} is {stored.dtype}{list(stored.shape)}, not {wanted}"
        got, want = decode(stored, self.dtype), convert(self.values, self.dtype)
        right = got == want
        if self.dtype in FLOATS:
            if self.error is not None:
                low = convert(self.values - self.error, self.dtype)
                high = convert(self.values + self.error, self.dtype)
                right |= np.isfinite(self.values) & (low <= got) & (got <= high)
            elif self.signed_zeros:
                right &= np.signbit(got) == np.signbit(want)
            right |= np.isnan(got) & np.isnan(want)
        if right.all():
            return None
        first = tuple(np.argwhere(~right)[0].tolist())
        return (
            f"{self.label}: {np.sum(~right)} of {right.size} are wrong; "
            f"at {first} it gives {got[first]}, not {want[first]}"
        )


def spell(value):
    return str(list(value) if isinstance(value, tuple) else value).lower()


class Graph:
    def __init__(self, op):
        self.op = op
        self.rng = np.random.default_rng(zlib.crc32(op.encode()))
        self.lines = []
        self._inputs = {}
        self._expected = {}

    def input(self, dtype, values, declared=None):
        """`declared` stands for the shape in the text, where that is not the array's."""
        x = Input(f"x{len(self._inputs)}", dtype, convert(values, dtype))
        self.lines.append(f"input {x}: {dtype}{declared or list(x.values.shape)}")
        self._inputs[x.name] = encode(x.values, dtype)
        return x

    def draw(self, dtype, shape, low=-4, high=4):
        """Floats within the bounds. Integers take their whole range."""
        if dtype in FLOATS:
            return convert(self.rng.uniform(low, high, shape), dtype)
        top = 2 if dtype == "bool" else 2**64
        return convert(self.rng.integers(0, top, shape, dtype=np.uint64), dtype)

    def random(self, dtype, shape, low=-4, high=4):
        return self.input(dtype, self.draw(dtype, shape, low, high))

    def edges(self, dtype, shape=None):
        """Each edge value and some ordinary ones; with a shape, a random choice of those."""
        values = np.concatenate([edge_values(dtype), self.draw(dtype, 22)])
        return self.input(dtype, values if shape is None else self.rng.choice(values, shape))

    def pairs(self, dtype):
        """A column and a row, so that every edge value meets every other."""
        row = self.edges(dtype)
        return self.input(dtype, row.values[:, None]), row

    def indices(self, shape, count, dtype="i32"):
        return self.input(dtype, self.rng.integers(0, count, shape))

    def expect(self, name, label, dtype, values, ulps=0, scale=None, signed_zeros=True):
        """Exact, unless `ulps` is given. Those are of `scale`, by default the value itself."""
        values = np.asarray(values, dtype=np.float64 if dtype in FLOATS else None)
        error = None
        if ulps and dtype in FLOATS:
            form = FORMATS[arithmetic(dtype)]
            size = abs(values) if scale is None else scale
            error = ulps * np.maximum(size * form.epsilon, form.least)
        self._expected[name] = Expected(f"{label} -> {dtype}", dtype, values, error, signed_zeros)

    def output(self, expression, dtype, values, layout=None, **tolerance):
        """A tuple of values is for an operator with several results."""
        results = values if isinstance(values, tuple) else (values,)
        names = [f"y{len(self._expected) + i}" for i in range(len(results))]
        self.lines.append(f"{', '.join(names)} = {expression}")
        for name, result in zip(names, results, strict=True):
            self.lines.append(f"output {name}" + (f" as {layout}" if layout else ""))
            self.expect(name, expression, dtype, result, **tolerance)

    def check(self, operands, values, attributes=None, dtype=None, **tolerance):
        """One use of the operator. The result has the first operand's dtype by default."""
        named = [f"{k}={spell(v)}" for k, v in (attributes or {}).items() if v is not None]
        call = f"{self.op}({', '.join([*map(str, operands), *named])})"
        self.output(call, dtype or operands[0].dtype, values, **tolerance)

    def drop(self, *dtypes):
        """Takes out the lines that have such a dtype, or use a tensor of a line that is gone."""
        gone, kept = list(dtypes), []
        for line in self.lines:
            if not re.search(rf"\b({'|'.join(gone)})\b", line):
                kept.append(line)
            elif not line.startswith("output"):
                gone += re.findall(r"\b[xy]\d+\b", re.split("[=:]", line)[0])
        self.lines = kept
        self._expected = {name: e for name, e in self._expected.items() if name not in gone}

    def verify(self, service):
        assert self._expected, "the case checks nothing"
        results = service.run("\n".join(self.lines), self._inputs)
        problems = [e.mismatch(results[name]) for name, e in self._expected.items()]
        assert not any(problems), "\n".join(filter(None, problems))

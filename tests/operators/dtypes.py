"""opkiln's dtypes in NumPy. All floats are held as float64, so formulas round only at the end."""

from typing import NamedTuple

import numpy as np

FLOATS = ["f16", "bf16", "f32", "f64"]
SIGNED = ["i8", "i16", "i32", "i64"]
UNSIGNED = ["u8", "u16", "u32", "u64"]
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS
ALL = [*NUMBERS, "bool"]


class Format(NamedTuple):
    digits: int
    max_exponent: int

    @property
    def epsilon(self):
        return 2.0 ** (1 - self.digits)

    @property
    def largest(self):
        return (2 - self.epsilon) * 2.0**self.max_exponent

    @property
    def least_normal(self):
        return 2.0 ** (1 - self.max_exponent)

    @property
    def least(self):
        return self.least_normal * self.epsilon


FORMATS = {
    "f16": Format(11, 15),
    "bf16": Format(8, 127),
    "f32": Format(24, 127),
    "f64": Format(53, 1023),
}


def arithmetic(dtype):
    return "f32" if dtype in ("f16", "bf16") else dtype


def storage(dtype):
    """The type of a .npy file."""
    if dtype in ("bool", "bf16"):
        return np.dtype("?" if dtype == "bool" else "V2")
    return np.dtype(f"{dtype[0]}{int(dtype[1:]) // 8}")


def convert(values, dtype):
    """Floats round to nearest even, and integers wrap."""
    if dtype not in FLOATS:
        return np.asarray(values).astype(storage(dtype))
    x = np.asarray(values, dtype=np.float64)
    form = FORMATS[dtype]
    spacing = np.maximum(np.ldexp(1.0, np.frexp(x)[1] - form.digits), form.least)
    rounded = np.rint(x / spacing) * spacing
    return np.where(abs(rounded) > form.largest, rounded * np.inf, rounded)


def encode(values, dtype):
    if dtype == "bf16":
        return np.asarray(values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(storage(dtype))


def decode(stored, dtype):
    if dtype == "bf16":
        stored = np.asarray(stored.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float64) if dtype in FLOATS else stored


def limits(dtype):
    if dtype in FLOATS:
        return -np.inf, np.inf
    if dtype == "bool":
        return False, True
    return np.iinfo(storage(dtype)).min, np.iinfo(storage(dtype)).max


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in FLOATS:
        form = FORMATS[dtype]
        sizes = [0, form.least, form.least_normal, 1e-4, 0.5, 1 - form.epsilon / 2, 1, 1.5, 2.5]
        sizes += [3, 11, 90, 1000, form.largest, np.inf]
        return convert([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
    low, high = limits(dtype)
    bits = 8 * storage(dtype).itemsize
    values = [0, 1, 2, 3, 7, bits - 1, bits, 25, 35, -1, -2, -7, -25, low, low + 1, high - 1, high]
    return np.array(sorted({v for v in values if v >= low}), dtype=storage(dtype))

import numpy as np
from dtypes import FLOATS, FORMATS, UNSIGNED
from graph import case

SHAPE = (3, 67)
STREAMS = [("u64", 2**64 - 3, None), ("i32", 12345, 2**32 - 100), ("i64", -7, 5)]


def philox(key, counter):
    """Words 0 and 1 of Philox4x32-10, after Salmon, Moraes, Dror and Shaw (2011)."""
    k0, k1 = key % 2**32, key // 2**32
    c0, c1, c2, c3 = counter % 2**32, counter // 2**32, 0, 0
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * c0, 2**32)
        high1, low1 = divmod(0xCD9E8D57 * c2, 2**32)
        c0, c1, c2, c3 = high1 ^ c1 ^ k0, low1, high0 ^ c3 ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return c1 * 2**32 + c0


def streams(g):
    for dtype, seed, offset in STREAMS:
        bits = [philox(seed % 2**64, (offset or 0) + i) for i in range(np.prod(SHAPE))]
        attributes = {"shape": SHAPE, "offset": offset and g.input("i64", offset)}
        yield g.input(dtype, np.array(seed)), attributes, np.array(bits, np.uint64).reshape(SHAPE)


def fraction(word, width, digits):
    return (word >> (width - digits)) / 2.0**digits


@case("philox")
def primitive(g):
    keys, counters = g.pairs("u64")
    y = [[philox(k, c) for c in counters.values.tolist()] for [k] in keys.values.tolist()]
    g.check([keys, counters], np.array(y, np.uint64))
    # The published answer for a zero key and counter.
    zero = g.input("u64", 0)
    g.check([zero, zero], np.uint64(0xE169C58D_6627E8D5))


@case("random_bits")
def random_bits(g):
    for seed, attributes, bits in streams(g):
        for dtype in UNSIGNED:
            g.check([seed], bits, {**attributes, "dtype": dtype}, dtype)


@case("random_uniform")
def random_uniform(g):
    for seed, attributes, bits in streams(g):
        for dtype in FLOATS:
            y = fraction(bits, 64, FORMATS[dtype].digits)
            g.check([seed], y, {**attributes, "dtype": dtype}, dtype)


@case("random_normal")
def random_normal(g):
    for seed, attributes, bits in streams(g):
        for dtype in FLOATS:
            digits = 32 if dtype == "f64" else 24
            radius = np.sqrt(-2 * np.log1p(-fraction(bits >> 32, 32, digits)))
            y = radius * np.cos(2 * np.pi * fraction(bits % 2**32, 32, digits))
            # The angle's rounding is absolute, so the error goes with the radius.
            g.check([seed], y, {**attributes, "dtype": dtype}, dtype, ulps=8, scale=radius)

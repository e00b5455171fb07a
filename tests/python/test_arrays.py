"""The values of `opkiln.trace`, beside NumPy's arrays."""

import numpy as np
import pytest
import torch

import opkiln
from opkiln import ops

RANDOM = np.random.default_rng(0)
ARRAYS = {
    "x": RANDOM.normal(size=(3, 4, 5)).astype(np.float32),
    "w": RANDOM.normal(size=(5, 2)).astype(np.float32),
    "d": RANDOM.normal(size=5),
    "h": RANDOM.normal(size=5).astype(np.float16),
    "u": RANDOM.integers(0, 256, (4, 5), np.uint8),
    "i": np.array([2, -1, 1, -3, 2], np.int32),
}
FORMULAS = """
    u / 255; u * 0.5; u + i; u // 7; u % 7; i / i; i**3; i**0; 2.0**i; -i; u >> 2; 1 << abs(i)
    u & 15; i | u; i ^ 3; ~u; (x > 0) ^ (d > 0); (x > 0) + (d > 0); (x > 0) * x; (u > 9) + 1
    x + d; x * h; h + u; x * i; u * np.float32(2); np.float32(1) < x; x * True; +i; u == 300
    u.astype(np.float32) / 255; x.astype("int32"); x.astype(bool); u.astype(float); x.copy()
    x.T; w.T @ x.mT; x @ w; x @ d; i @ i; u @ u.T; x.dot(w); np.dot(d, 2); np.matmul(d, w)
    x.transpose(1, 0, 2); x.transpose((2, 0, 1)); np.transpose(x, axes=[0, -1, 1]); x.sum().T
    x.swapaxes(0, -1); np.moveaxis(x, 0, -1); x.reshape(-1, 5); x.reshape((6, 10)); x.ravel()
    x.reshape(x.shape[0], -1); x / x.shape[-1]; x * x.size * x.ndim * len(x); x[:1].squeeze()
    x[1]; x[-1, 2, -5]; x[:, 1:3]; x[..., ::2]; x[::-1, :, 3:0:-2]; x[:, None, ..., None]
    x[1:99]; x[2:1]; x[-2:, :-1]; x[i]; x[:, i, 1:]; d[[0, -1]]; np.take(x, i, axis=2); sum(x)
    x.sum(); x.sum(axis=1); x.mean(axis=(0, 2), keepdims=True); x.max(-1); x.min(axis=0); x.sum(())
    u.sum(axis=0); u.mean(); (x > 0).sum(); i.prod(); u.sum(dtype=np.int32); x.std(axis=-1)
    x.var(axis=1, ddof=1); u.argmax(axis=1); x.argmin(); (x > 1).any(axis=2); (x > 0).all()
    x.cumsum(axis=1); u.cumsum(); i.cumprod(); np.sum(x, axis=-1, keepdims=True); np.amax(x, 0)
    np.exp(x); np.sqrt(u); np.tanh(i); np.log2(abs(x)); np.maximum(x, 0); np.abs(i); np.floor(x)
    np.isfinite(1 / i); np.isnan(i); np.logical_xor(i, u); np.square(u); np.sign(x); np.rint(x)
    np.where(x > 0, x, 0); np.where(u > 9, 1, 0.5); np.where(i - 2, u, x); x.clip(-1, 1); x.round(1)
    np.clip(u, None, 9.5); np.concatenate([u, x[0]], axis=1); np.stack([d, i], -1); np.flip(x, 1)
    np.split(x, 2, axis=1)[1]; np.split(d, [1, 4])[2]; np.expand_dims(x, (0, 2)); np.tril(u)
    np.zeros_like(u); np.full_like(x, 2.5); np.broadcast_to(d, (2, 5)); ops.relu(x).T[0] / 2
"""
DYNAMIC_FORMULAS = """
    x[1:] - x[:-1]; x[-1]; x[::2]; x[::-1]; x.mean(axis=0); x.sum(0) / x.shape[0]; x.T @ x
    x[: x.shape[0] // 2]; x[x.shape[0] - 2 :]; x.reshape(x.shape[0] * 5); x[None].T; x[[-1, 0]]
    np.concatenate([x, x[1:]]).T / 2; np.ones_like(x) * x.size; np.stack([x, x]).std(axis=1)
"""


def listed(formulas):
    return [formula.strip() for line in formulas.split("\n") for formula in line.split(";") if line]


def function_of(formula, operators=ops):
    return lambda **arrays: eval(formula, {"np": np, "ops": operators}, arrays)


def assert_as_numpy(kernel, formula, arrays):
    numpy_ops = type("ops", (), {"relu": lambda x: np.maximum(x, 0)})
    expected = np.asarray(function_of(formula, numpy_ops)(**arrays))
    found = kernel(**arrays)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    tolerance = 1e-3 if found.dtype == np.float16 else 1e-5
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("formula", listed(FORMULAS))
def test_as_in_numpy(formula):
    kernel = opkiln.Client().compile(opkiln.trace(function_of(formula), **ARRAYS))
    assert_as_numpy(kernel, formula, ARRAYS)


@pytest.mark.parametrize("formula", listed(DYNAMIC_FORMULAS))
def test_with_a_dynamic_axis(formula):
    kernel = opkiln.Client().compile(opkiln.trace(function_of(formula), x="f32[rows, 5]"))
    for rows in (2, 7):
        assert_as_numpy(kernel, formula, {"x": RANDOM.random((rows, 5), np.float32)})


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_literal_beside_a_half_keeps_its_value(dtype):
    def formulas(x):
        return x * 1e-8, x / 70000, x - 1000.3, x + 1e-9, x == 0.1, x > 1e-9

    x = torch.tensor([0, 0.1, 1000, 60000], dtype=dtype)
    *wide, _, positive = formulas(x.float())
    expected = (*(y.to(dtype) for y in wide), x == 0.1, positive)
    found = opkiln.Client().compile(opkiln.trace(formulas, x))(x)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_numpy_scalar_widens_no_float_and_an_update_changes_no_input():
    def scaled(x):
        x /= np.sqrt(4)
        return x + 3 * x

    x = np.ones(3, np.float32)
    y = opkiln.Client().compile(opkiln.trace(scaled, x))(x)
    assert (y.dtype, y.tolist(), x.tolist()) == (np.float32, [2] * 3, [1] * 3)


@pytest.mark.parametrize(
    ("formula", "error", "words"),
    [
        ("np.sort(x)", TypeError, "no numpy.sort"),
        ("np.arctan2(x, x)", TypeError, "no np.arctan2"),
        ("np.add(x, 1, out=x)", TypeError, "out"),
        ("np.asarray(x)", TypeError, "no contents"),
        ("x[x > 0]", IndexError, "np.where"),
        ("x[3]", IndexError, "out of bounds"),
        ("x[0, :, i]", IndexError, "only with slices"),
        ("x.sum(axis=3)", np.exceptions.AxisError, "axis 3"),
        ("x.astype(complex)", TypeError, "no dtype complex128"),
        ("(x + w).T", opkiln.GraphError, "broadcast"),
    ],
)
def test_mistakes_name_their_cause(formula, error, words):
    with pytest.raises(error, match=words):
        opkiln.trace(function_of(formula), **ARRAYS)

"""Graphs and custom operators from Python functions."""

import ast
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

import opkiln
from opkiln import Value, ops

ROOT = Path(__file__).resolve().parents[2]
X = np.linspace(-2, 2, 24, dtype=np.float32).reshape(3, 8)


def compiled(function, /, *types, **named):
    return opkiln.Client().compile(opkiln.trace(function, *types, **named))


def test_a_custom_operator_may_take_a_built_in_name():
    kernel = opkiln.Client().compile(
        "operator relu(x) { y = relu(x) + 1 }\noperator attention(x) { y = 2 * relu(x) }\n"
        "input x: f32[2]; output y = attention(x)"
    )
    assert kernel(np.array([-3, 3], np.float32)).tolist() == [2, 8]


def test_a_function_shares_its_key_with_the_text_form():
    def norm(x, gain):
        return x * ops.rsqrt(ops.reduce_mean(x * x, axes=-1, keep_dims=True) + 1e-6) * gain

    text = """input a: f32[rows, 8]; input b: f32[8]
              output y = a * rsqrt(reduce_mean(a * a, [1], true) + 1e-6) * b"""
    kernel = compiled(norm, "f32[batch, 8]", gain=X[0])
    assert kernel.key == opkiln.Client().compile(text).key
    expected = X / np.sqrt((X * X).mean(1, keepdims=True) + 1e-6) * X[0]
    np.testing.assert_allclose(kernel(X, gain=X[0]), expected, rtol=1e-6)


def test_python_operators_mean_what_they_do_in_numpy():
    def formulas(x):
        masks = (x > 0) & (x <= 1) | ~(x != x), x == x, 1 < x, x >= -0.0  # noqa: SIM300
        return (
            1 - x,
            x - -2,
            np.float32(3) * x,
            1 / x,
            -abs(x),
            x**2,
            2**x,
            x // 0.7,
            x % 0.7,
            *masks,
        )

    for ours, theirs in zip(compiled(formulas, X)(X), formulas(X), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_results_may_be_named_several_or_assigned():
    def step(input, größe):  # A keyword of the text form, and a name beyond ASCII.
        opkiln.assign(input, input + größe)
        left, right = ops.split(input, sizes=[3, 5], axis=1)
        return {'the "left"': left, "joined": ops.concat(right, left, axis=1)}

    kernel = compiled(step, X, "f32")
    assert [output.name for output in kernel.outputs] == ['the "left"', "joined"]
    state = X.copy()
    left, joined = kernel(input=state, größe=1)
    np.testing.assert_array_equal(state, X + 1)
    np.testing.assert_array_equal(left, state[:, :3])
    np.testing.assert_array_equal(joined, np.roll(state, -3, 1))


def test_lists_of_inputs():
    kernel = compiled(lambda xs, *more: sum([*xs, *more]), [X, X], X)
    np.testing.assert_array_equal(kernel(X, X, X), X + X + X)


@opkiln.operator(dtypes=["f32, f32 -> f32"])
def shifted(x, by=1):
    return x + by


@opkiln.operator(name="Peaks", fusion="OPAQUE")
def peaks(x: Annotated[Value, "[n, 8]"], *, axis: int, power=2.0):
    y = shifted(x) ** power
    return y, ops.reduce_max(y, axis)


def test_custom_operators_nest_and_are_defined_once():
    graph = opkiln.trace(lambda x: (*peaks(x, axis=1), shifted(x, by=x)), X)
    assert graph.text.count("operator shifted(") == 1
    y, peak, twice = opkiln.Client().compile(graph)(X)
    np.testing.assert_array_equal(y, (X + 1) ** 2)
    np.testing.assert_array_equal(peak, y.max(1))
    np.testing.assert_array_equal(twice, 2 * X)


def test_a_custom_operators_rules_are_enforced():
    with pytest.raises(opkiln.GraphError, match="shifted"):
        compiled(shifted, "f64[2]")
    with pytest.raises(opkiln.GraphError, match="Peaks"):
        compiled(lambda x: peaks(x, axis=0), "f32[3, 7]")


def test_mistakes_are_explained():
    with pytest.raises(TypeError, match=r"ops\.select"):
        opkiln.trace(lambda x: x if x > 0 else -x, X)
    with pytest.raises(TypeError, match="make it an input"):
        opkiln.trace(lambda x: x + X, X)
    with pytest.raises(opkiln.GraphError, match=r"opkiln\.trace"):
        ops.iota([3])
    with pytest.raises(opkiln.GraphError, match="another graph"):
        opkiln.trace(lambda x: opkiln.operator(lambda y: y + x, name="Captures")(x), X)


def test_ops_is_what_its_generator_writes():
    listed = subprocess.check_output(["opkiln", "ops", "--json"])
    generator = [sys.executable, ROOT / "tools/write_python_ops.py"]
    fresh = subprocess.check_output(generator, input=listed)

    def words(source):
        return ast.unparse(ast.parse(source)).split()

    assert words(fresh) == words(Path(ops.__file__).read_bytes())

"""The compiler's gradients, beside PyTorch's."""

import subprocess
from typing import Annotated

import numpy as np
import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from random_gradients import random_graph

import opkiln
from opkiln import ops, relay_process

GRAPHS = 1000
BATCH = 50


def doubles(*values):
    return torch.tensor(values, dtype=torch.float64)


def as_list(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def expected_gradients(function, inputs):
    """The gradients that it gave to the outputs, and those of the inputs."""
    leaves = [x.clone().requires_grad_() for x in inputs]
    outputs = as_list(function(*leaves))
    seeds = [torch.randn(y.shape, dtype=y.dtype) for y in outputs]
    return seeds, list(torch.autograd.grad(outputs, leaves, seeds, materialize_grads=True))


def assert_agree(ours, theirs, *inputs):
    seeds, expected = expected_gradients(theirs, inputs)
    kernel = opkiln.Client().compile(opkiln.grad(opkiln.trace(ours, *inputs)))
    torch.testing.assert_close(as_list(kernel(*inputs, *seeds)), expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("first", range(0, GRAPHS, BATCH))
def test_random_graphs(first):
    cases = [random_graph(seed) for seed in range(first, first + BATCH)]
    graphs = [opkiln.trace(ours, *inputs) for inputs, ours, _ in cases]
    kernels = opkiln.Client(timeout=300).compile_all(map(opkiln.grad, graphs))
    for (inputs, _, theirs), graph, kernel in zip(cases, graphs, kernels, strict=True):
        seeds, expected = expected_gradients(theirs, inputs)
        found = as_list(kernel(*inputs, *seeds))
        torch.testing.assert_close(
            found, expected, rtol=1e-9, atol=1e-9, msg=f"{{}}\n{graph}".format
        )


INDICES = [0, 0, 1, 1, 3, 3]
KINKS = {
    "abs": (lambda x, y: ops.abs(x) + y, lambda x, y: x.abs() + y),
    "relu": (lambda x, y: ops.relu(x) + y, lambda x, y: x.relu() + y),
    "sigmoid": (lambda x, y: ops.sigmoid(x) + y, lambda x, y: x.sigmoid() + y),
    "gelu": (lambda x, y: ops.gelu(x + y, "tanh"), lambda x, y: F.gelu(x + y, approximate="tanh")),
    "sign": (lambda x, y: ops.sign(x) + y, lambda x, y: x.sign() + y),
    "maximum": (ops.maximum, torch.maximum),
    "minimum": (ops.minimum, torch.minimum),
    "clip": (lambda x, y: ops.clip(x + y, 0, 2), lambda x, y: (x + y).clamp(0, 2)),
    "clip to tensors": (lambda x, y: ops.clip(x, y, y + 1), lambda x, y: x.clamp(y, y + 1)),
    "clip to crossed tensors": (lambda x, y: ops.clip(x, y, -y), lambda x, y: x.clamp(y, -y)),
    "amax": (lambda x, y: ops.reduce_max(x * y, 1), lambda x, y: (x * y).amax(1)),
    "prod": (lambda x, y: ops.reduce_prod(x, 1) + y.sum(), lambda x, y: x.prod(1) + y.sum()),
    "cumprod": (lambda x, y: ops.cumprod(x, 1) + y, lambda x, y: x.cumprod(1) + y),
    "pow": (lambda x, y: ops.pow(abs(x), abs(y)), lambda x, y: abs(x) ** abs(y)),
    "fmod": (lambda x, y: ops.mod(x, y + 0.5), lambda x, y: x.fmod(y + 0.5)),
    **{
        f"scatter_{ours}": (
            lambda x, y, ours=ours: getattr(ops, f"scatter_{ours}")(x, INDICES, y, 1),
            lambda x, y, how=how: x.scatter_reduce(1, torch.tensor([INDICES] * 3), y, how),
        )
        for ours, how in [("prod", "prod"), ("max", "amax"), ("min", "amin")]
    },
}


@pytest.mark.parametrize("name", KINKS)
def test_ties_and_kinks(name):
    x = doubles([0, 1, 2, 2, -1, 3], [2, 0, 1, 0, 2, -2], [1, 2, -2, 1, 2, 2])
    y = doubles([0, 1, 0, 2, 2, -1], [2, 2, 0, 0, 1, -2], [1, 0, -2, 1, 1, 1])
    assert_agree(*KINKS[name], x, y)


def test_attention_with_a_bias_grouped_heads_and_dropout():
    shapes = [(4, 5, 8), (2, 7, 8), (2, 7, 3), (5, 7), (4, 5, 7)]

    def theirs(q, k, v, bias, dropout):
        k, v = (x.repeat_interleave(2, 0) for x in (k, v))
        return ((q @ k.mT * 0.5 + bias).softmax(-1) * dropout) @ v

    assert_agree(
        lambda q, k, v, b, d: ops.attention(q, k, v, bias=b, dropout=d, scale=0.5),
        theirs,
        *(torch.randn(shape, dtype=torch.float64) for shape in shapes),
    )


def test_a_grouped_convolution():
    assert_agree(
        lambda x, w: ops.conv(x, w, [2, 1], 1, [1, 2], 2),
        lambda x, w: F.conv2d(x, w, None, (2, 1), 1, (1, 2), 2),
        *(torch.randn(shape, dtype=torch.float64) for shape in [(2, 4, 8, 7), (6, 2, 3, 2)]),
    )


def test_fake_quantisation_passes_gradients_straight_through():
    text = """
    input x: f32[4]; input alpha: f32[1]
    output plain = grad(fake_quant_per_layer(x, -1, 1), 1, x)
    output learned, step = grad(fake_learned_scale_quant_perlayer(x, alpha, 4), 1, x, alpha)
    """
    plain, learned, step = opkiln.Client().compile(text)(
        np.float32([-3, 0.3, 0.9, 2]), np.float32([1])
    )
    assert plain.tolist() == learned.tolist() == [0, 1, 1, 0]
    assert step == pytest.approx([-1 + (0.25 - 0.3) + (1 - 0.9) + 1], abs=1e-6)


def test_dynamic_extents():
    def function(x):
        return (x[1::2] * x[1::2].sum(0)).cumsum(0)[:, :-1]

    kernel = opkiln.Client().compile(opkiln.grad(opkiln.trace(function, "f64[n, m]")))
    for shape in [(2, 2), (7, 19), (8, 5)]:
        x = torch.randn(shape, dtype=torch.float64)
        seeds, (expected,) = expected_gradients(function, [x])
        torch.testing.assert_close(kernel(x, *seeds), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_are_rounded_once(dtype):
    x, dy = torch.randn(2, 33, 300).to(dtype)
    graph = opkiln.trace(lambda x, w: ops.softmax(x) * w, x, x[0])
    found = opkiln.Client().compile(opkiln.grad(graph))(x, x[0], dy)
    wide = [x.double().requires_grad_(), x[0].double().requires_grad_()]
    expected = torch.autograd.grad(wide[0].softmax(-1) * wide[1], wide, dy.double())
    for ours, theirs in zip(found, expected, strict=True):
        torch.testing.assert_close(ours.double(), theirs, rtol=torch.finfo(dtype).eps, atol=1e-6)


def test_the_names_and_the_choice_of_inputs():
    text = "input x, w: f32[2]; input i: i32[2]; output y = x * w, n = i + 1"
    kernel = opkiln.Client().compile(opkiln.grad(text, "w"))
    assert [x.name for x in kernel.inputs] == ["x", "w", "i", "grad.y"]
    assert [y.name for y in kernel.outputs] == ["grad.w"]


def test_a_second_derivative_keeps_stopped_gradients():
    first = opkiln.grad("input x: f64[1]; output y = x * x * stop_gradient(x)")
    kernel = opkiln.Client().compile(opkiln.grad(first, "x"))
    assert kernel(doubles(3), doubles(1), doubles(1)).item() == 2 * 3


def test_a_custom_operators_own_backward():
    def backward(dy, x, scale, *, slope: float):
        return dy * slope * ops.stop_gradient(x) * x, dy * x

    @opkiln.operator(backward=backward)
    def scaled(x, scale: Annotated[opkiln.Value, "data"] = 1, *, slope: float = 2):
        return ops.floor(x) * scale

    graph = opkiln.trace(lambda x, s: scaled(scaled(x, s, slope=3)), "f64[2]", "f64[1]")
    dx, ds = opkiln.Client().compile(opkiln.grad(graph))(doubles(1.5, 2), doubles(2), doubles(1, 1))
    inner = 2 * doubles(2, 4) ** 2
    assert dx.tolist() == (inner * 3 * doubles(1.5, 2) ** 2).tolist()
    assert ds.item() == (inner * doubles(1.5, 2)).sum()

    once = opkiln.grad(opkiln.trace(lambda x: scaled(x), "f64[1]"))
    twice = opkiln.Client().compile(opkiln.grad(once, "x"))
    assert twice(doubles(5), doubles(1), doubles(1)).item() == 2 * 5


BAD_BACKWARD = "operator b(dy, x) -> %s\noperator f(x) { backward b; y = x }\n"
REPEATED = "".join(f"t{i + 1} = tanh(t{i})\n" for i in range(3000)) + "".join(
    f"g{i} = grad(stop_gradient(t3000), 1, t0)\n" for i in range(1000)
)


@pytest.mark.parametrize(
    ("text", "inputs", "message"),
    [
        ("input x: f32[2]; input i: i32[2]; output y = x", ["i"], "the input 'i' is i32"),
        ("input x: f32[2]; output y = argmax(x)", [], "the output 'y' is i64"),
        ("input x: f32[2]; output y = x", ["z"], "'z' is not an input"),
        ("input x: f32[2]; assign x = x + 1", [], "the assignment to 'x' has no gradient"),
        ("input x: f32[2]; n = i32(x); output y = grad(n, 1, x)", [], "'n' is i32"),
        ("input x: f32[2]; output y = grad(x, [1, 2, 3], x)", [], "dy must broadcast"),
        (
            BAD_BACKWARD % "p, q { p = dy; q = x }" + "input x: f32[2]; output y = f(x)",
            [],
            "1 float",
        ),
        (
            BAD_BACKWARD % "y { y = reduce_sum(dy) }" + "input x: f32[2]; output y = f(x)",
            [],
            "gives f32",
        ),
        (f"input t0: f32[2]\n{REPEATED}output t1", [], "the gradients pass over more than"),
    ],
    ids=range(9),
)
def test_refusals(text, inputs, message):
    with pytest.raises(opkiln.GraphError, match=message):
        opkiln.grad(text, *inputs)


def test_the_server_gives_the_same_backward_graph(tmp_path):
    path = tmp_path / "graph.okg"
    path.write_text("input x, w: f32[n, 4]; output y = softmax(x * w)")
    command = [relay_process.PROGRAMS / "opkiln", "grad", path, "--inputs"]
    assert subprocess.check_output([*command, "w"], text=True) == opkiln.grad(path, "w").text
    refused = subprocess.run([*command, "y"], text=True, capture_output=True, check=False)
    assert refused.returncode != 0
    assert "'y' is not an input" in refused.stderr

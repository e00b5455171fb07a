"""opkiln.torch.operator."""

import copy
import inspect
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F  # noqa: N812

import opkiln
import opkiln.torch
from opkiln import ops

EXAMPLES = runpy.run_path(str(Path(__file__).parents[2] / "examples/python/operators.py"))
FORMULAS = {formula.__name__: formula for formula in EXAMPLES["FORMULAS"]}


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def arguments(name, rows=5, dtype=torch.float64):
    x, y, w = leaf(3, rows, 8, dtype=dtype), leaf(3, rows, 8, dtype=dtype), leaf(8, dtype=dtype)
    return {
        "add_rms_norm": (x, y, w),
        "rope": (x, leaf(rows, 4, dtype=dtype), leaf(rows, 4, dtype=dtype)),
        "swiglu": (x, y),
        "cross_entropy": (x, torch.randint(8, (3, rows))),
        "quantize": (x, (w.detach().abs() / 50 + 0.002).requires_grad_()),
    }[name]


def results_and_gradients(function, inputs):
    results = function(*inputs)
    results = list(results) if isinstance(results, tuple) else [results]
    total = sum(y.sin().sum() for y in results if y.is_floating_point())
    leaves = [x for x in inputs if isinstance(x, torch.Tensor) and x.requires_grad]
    return results, torch.autograd.grad(total, leaves, materialize_grads=True)


def assert_same(ours, theirs, *inputs, **tolerance):
    found, expected = (results_and_gradients(function, inputs) for function in (ours, theirs))
    torch.testing.assert_close(found, expected, **tolerance)


def compiles_during(server, action):
    before = server.compiles
    action()
    return server.compiles - before


def test_the_example_runs(capsys):
    EXAMPLES["main"]()
    assert "same gradient" in capsys.readouterr().out


@pytest.mark.parametrize("name", FORMULAS)
def test_opcheck(name):
    outcomes = torch.library.opcheck(opkiln.torch.operator(FORMULAS[name]), arguments(name))
    assert set(outcomes.values()) == {"SUCCESS"}


@pytest.mark.parametrize("name", FORMULAS)
def test_gradcheck(name):
    inputs = arguments(name, rows=2)
    if name == "quantize":  # Only where it saturates is its gradient meant to be the derivative.
        inputs = ((inputs[0].detach().sign() * 100).requires_grad_(), inputs[1])
    op = opkiln.torch.operator(FORMULAS[name])
    assert torch.autograd.gradcheck(op, inputs)
    assert torch.autograd.gradgradcheck(op, inputs)


@pytest.mark.parametrize("backend", [None, "opkiln", "inductor"])
@pytest.mark.parametrize("name", FORMULAS)
def test_the_examples_at_several_sizes(name, backend):
    op = opkiln.torch.operator(FORMULAS[name])

    def ours(x, *rest):
        return op(x * 2, *rest)

    if backend:
        ours = torch.compile(ours, backend=backend, fullgraph=True)
    for rows in (5, 7, 9):
        assert_same(ours, lambda x, *rest: FORMULAS[name](x * 2, *rest), *arguments(name, rows))


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_fuses_with_its_neighbours(dynamic):
    op = opkiln.torch.operator(FORMULAS["rope"])
    compiled = torch.compile(
        lambda x, *r: op(x.tanh(), *r).exp(), backend="opkiln", dynamic=dynamic
    )
    assert_same(compiled, lambda x, *r: FORMULAS["rope"](x.tanh(), *r).exp(), *arguments("rope"))
    report = opkiln.torch.report()
    assert report.fused_share == 1
    assert report.regions == 2


def test_a_new_size_needs_no_new_kernel_after_the_second(server):
    op = opkiln.torch.operator(lambda x, w: (x * w).softmax(-1) * x.shape[-1] ** -0.5)

    def run(*rows):
        for n in rows:
            assert_same(op, lambda x, w: (x * w).softmax(-1) / 3, leaf(n, 9), leaf(9))

    assert compiles_during(server, lambda: run(4, 5)) == 4
    assert compiles_during(server, lambda: run(6, 20, 33)) == 0


def test_a_branch_on_a_size_is_taken_for_each_size():
    def function(x):
        return x * 2 if x.shape[0] == 5 else x * 3 if x.shape[0] < x.shape[1] else x

    op = opkiln.torch.operator(function)
    for rows in (4, 5, 12, 5):
        assert_same(op, function, leaf(rows, 10))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:6] * 2,
        lambda x: x[-6:, 2:-2] * 2,
        lambda x: x[3::2].sum(0) + x[:, 1:][-1].sum(),
        lambda x: x * {5: 2}.get(x.shape[0], 3),
        lambda x: x[1:] * x[:-1].mean(0) / x.shape[0],
        lambda x: torch.cat(x.chunk(3)[::-1]),
    ],
)
@pytest.mark.parametrize("is_compiled", [False, True])
def test_named_sizes_change_no_result(function, is_compiled):
    op = opkiln.torch.operator(function)
    compiled = torch.compile(lambda x: op(x), backend="opkiln", fullgraph=True, dynamic=True)
    for shape in [(8, 9), (5, 7), (2, 3), (6, 6)]:
        assert_same(compiled if is_compiled else op, function, leaf(*shape))


def test_any_strides_and_a_gradient_of_stride_zero():
    op = opkiln.torch.operator(FORMULAS["swiglu"])
    for n in (4, 6, 7):
        base = leaf(n, 2 * n)
        for x in (base[:, :n].T, base[:, ::2], base[:1, :n].expand(n, n)):
            found, expected = (
                torch.autograd.grad(f(x, base[:, n:]).sum(), base, retain_graph=True)
                for f in (op, FORMULAS["swiglu"])
            )
            torch.testing.assert_close(found, expected)


def test_an_empty_batch():
    formula = FORMULAS["add_rms_norm"]
    assert_same(opkiln.torch.operator(formula), formula, *arguments("add_rms_norm", rows=0))


TEXT = """
input x: f32[n, 2 * h]
input shift: f32[h]
output y = reshape(x, [n, 2, h]) * exp(shift), best = argmax(x, -1)
"""


def as_the_text(x, shift):
    return x.reshape(len(x), 2, -1) * shift.exp(), x.argmax(-1)


@pytest.mark.parametrize("backend", [None, "opkiln", "aot_eager"])
def test_text_takes_other_dtypes_and_sizes(backend):
    op = opkiln.torch.operator(TEXT)
    ours = torch.compile(lambda *a: op(*a), backend=backend, fullgraph=True) if backend else op
    for n, h, dtype in [(3, 4, torch.float32), (5, 3, torch.float32), (5, 3, torch.float64)]:
        assert_same(ours, as_the_text, leaf(n, 2 * h, dtype=dtype), leaf(h, dtype=dtype))


def test_text_refuses_other_shapes():
    op = opkiln.torch.operator(TEXT)
    assert op(shift=torch.zeros(2), x=torch.ones(3, 4))[0].shape == (3, 2, 2)
    for shape in [(3, 5), (4,)]:
        with pytest.raises(opkiln.ArgumentError, match=r"x is declared as f32\[n, 2\*h\]"):
            op(torch.ones(shape), torch.zeros(2))
    with pytest.raises(opkiln.GraphError, match="cannot assign to 'x'"):
        opkiln.torch.operator("input x: f32[2]; assign x = x + 1")


def test_a_custom_operator_and_a_traced_graph():
    @opkiln.operator
    def softsign(x, bias=0, *, gain: float = 1):
        return gain * (x + bias) / (1 + ops.abs(x))

    op = opkiln.torch.operator(softsign)
    assert_same(op, F.softsign, leaf(4, 3))
    assert_same(
        lambda x, b: op(x, b, gain=2), lambda x, b: 2 * (x + b) / (1 + x.abs()), leaf(3), leaf(1)
    )
    assert_same(
        opkiln.torch.operator(opkiln.trace(lambda x: softsign(x), "f32[n]")), F.softsign, leaf(6)
    )


@pytest.mark.parametrize("backend", [None, "opkiln"])
def test_a_backward_of_ones_own(backend):
    def backward(dy, x, bias, limit: float):
        return torch.where(x.abs() <= limit, dy, 0), dy.sum(0) * 7

    @opkiln.torch.operator(backward=backward)
    def binarize(x, bias, limit=1.0):
        return x.sign() * limit + bias

    def step(x, bias):
        return binarize(x, bias, 0.5).sum()

    x, bias = leaf(6, 4), leaf(4)
    (torch.compile(step, backend=backend, fullgraph=True) if backend else step)(x, bias).backward()
    assert torch.equal(x.grad, (x.abs() <= 0.5).double())
    assert bias.grad.tolist() == [42] * 4


def test_constants_and_optional_tensors():
    def function(x, bias=None, floor: float | None = None, cap=float("inf"), *, mode="none"):
        return F.gelu(x if bias is None else x + bias, approximate=mode).clamp(floor, cap)

    op, x = opkiln.torch.operator(function), leaf(3, 4)
    for given in [{}, {"bias": leaf(4), "cap": 0.5}, {"floor": 0.1, "mode": "tanh"}]:
        torch.testing.assert_close(op(x, **given), function(x, **given))


@opkiln.torch.operator
def doubled(x):
    return x * 2


def test_a_model_that_holds_operators_can_be_pickled():
    model = torch.nn.Module()
    model.ops = doubled, opkiln.torch.operator("input x: f32[n]; output y = x + x")
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert [op(torch.ones(1)).item() for op in twin.ops] == [2, 2]


def test_without_gradients():
    op, (x, y) = opkiln.torch.operator(FORMULAS["swiglu"]), arguments("swiglu")
    for mode in (torch.no_grad, torch.inference_mode):
        for function in (op, torch.compile(lambda *a: op(*a), backend="opkiln", fullgraph=True)):
            with mode():
                torch.testing.assert_close(function(x, y), F.silu(x) * y)
    assert_same(op, FORMULAS["swiglu"], x.detach(), y)
    assert op(x.to("meta"), y.to("meta")).shape == x.shape


def test_a_tangent_is_never_dropped():
    op, forward_ad = opkiln.torch.operator(lambda x: x * 2), torch.autograd.forward_ad
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        op(forward_ad.make_dual(torch.ones(2), torch.ones(2)))


HABITS = [
    lambda x: x.transpose(0, 2).flatten(1).t().contiguous().view(-1, 2),
    lambda x: x.permute(2, 0, 1).unflatten(0, (2, -1)).flip(0, 1)[..., None].squeeze((0, -1)),
    lambda x: x.max(1).values + x.min(dim=1, keepdim=True)[0].sum(1) + x.max() + x.amin((0, 1)),
    lambda x: x.var(-1) + x.std(dim=-1, unbiased=False) + x.sum(axis=-1) + x.prod(-1),
    lambda x: torch.stack(x.unbind(1), -1).cumsum(0) + torch.ones_like(x).mT,
    lambda x: torch.cat(x.split(4, -1)[::-1], dim=2) * x.size(1) / x.numel() + x.dim(),
    lambda x: x.masked_fill(x > 1, -1.5).where(x > -1, x * 2).clamp(min=x[0], max=2 + x * 0),
    lambda x: F.softplus(x * 15, 2) + F.leaky_relu(x) + F.relu(x) + F.gelu(x, approximate="tanh"),
    lambda x: F.log_softmax(x, dim=1) + F.softmax(x, -1) + torch.sigmoid(x) + x.erf(),
    lambda x: F.layer_norm(x, [6], x[0, 0]) + F.rms_norm(x, (3, 6), eps=0.1),
    lambda x: F.linear(x, x[0], x[1, :, 0]).tril() @ x,
    lambda x: x.float().mul(3).to(torch.float64).type_as(x)[:, :1].expand(-1, 4, -1).pow(2),
    lambda x: x.gather(1, x.argmax(1, keepdim=True)[:1]) * torch.max(x, -x).narrow(1, 1, 1),
    lambda x: x.float().sum() / (x > 0).sum() + x.float() * x.sum() + (x > 0).long() / 2,
]


@pytest.mark.parametrize("function", HABITS)
def test_what_pytorch_users_write(function):
    assert_same(opkiln.torch.operator(function), function, leaf(2, 3, 6), rtol=1e-4, atol=1e-4)


def next_line():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno + 1}: "


def test_errors_name_the_users_line():
    def function(x, w):
        lines.append(next_line())
        y = ops.add(x, w)
        return y.sum()

    @opkiln.operator
    def custom(x, w):
        lines.append(next_line())
        return x + w

    x, w = torch.ones(2, 3), torch.ones(4)
    for action in (
        lambda: opkiln.torch.operator(function)(x, w),
        lambda: opkiln.torch.operator(custom)(x, w),
        lambda: opkiln.trace(function, x, w),
        lambda: opkiln.Client().compile(opkiln.trace(lambda x, w: custom(x, w), x, w)),
    ):
        lines = []
        with pytest.raises(opkiln.GraphError, match="do not broadcast") as raised:
            action()
        assert lines[-1] in str(raised.value)
        assert "column" not in str(raised.value)


def test_dtypes_of_pytorch_and_numpy():
    def function(x):
        return ops.cast(x, np.float16), x.astype(torch.bfloat16), ops.cast(x, np.dtype("uint8"))

    kernel = opkiln.Client().compile(opkiln.trace(function, (torch.int8, ["n", 2])))
    assert [p.dtype for p in (*kernel.inputs, *kernel.outputs)] == ["i8", "f16", "bf16", "u8"]


def test_other_names_suggest_ours():
    with pytest.raises(AttributeError, match="did you mean clip"):
        _ = ops.clamp
    with pytest.raises(opkiln.GraphError, match="did you mean reduce_sum"):
        opkiln.Client().compile("input x: f32[2]; output y = sum(x)")
    with pytest.raises(AttributeError, match="has no sigmod; did you mean sigmoid"):
        opkiln.torch.operator(lambda x: x.sigmod())(torch.ones(2))
    with pytest.raises(NotImplementedError, match="has no sort"):
        opkiln.torch.operator(lambda x: torch.sort(x))(torch.ones(2))

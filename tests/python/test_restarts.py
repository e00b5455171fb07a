"""A job that starts again finds its traces. `torch.compiler.reset` stands for the restart."""

import importlib.util
import os
from pathlib import Path

import pytest
import torch
from comparison import assert_same, compiled, leaf
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import opkiln.torch
from opkiln.torch import cache_key, tracing
from opkiln.torch.stored_trace import CAN_STORE

pytestmark = pytest.mark.skipif(not CAN_STORE, reason="this PyTorch traces at every start")


@pytest.fixture
def traces_in(monkeypatch):
    """Starts afresh, checks a function against eager mode, and counts what AOTAutograd traced."""
    traced, trace = [], tracing.trace
    monkeypatch.setattr(tracing, "trace", lambda *args: traced.append(1) or trace(*args))

    def count(function, *inputs, **settings):
        torch.compiler.reset()
        opkiln.torch.clear_report()
        traced.clear()
        assert_same(compiled(function, **settings), function, *inputs)
        return len(traced)

    return count


def trace_files():
    return sorted(Path(os.environ["OPKILN_HOME"], "traces").iterdir())


def layer(x, w):
    return functional.gelu(x @ w).sort().values.softmax(-1)


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(_ctx, x):
        return x.sin()

    @staticmethod
    def backward(_ctx, grad):
        return 2 * grad


FUNCTIONS = {
    "layer": layer,
    "pooling": lambda x, w: functional.max_pool2d((x @ w)[None], 2),
    "view and constant": lambda x, w: (x.t()[1:], (x @ w).mul_(torch.tensor([2.0] * 8))),
    "autograd function": lambda x, w: Doubled.apply(x) @ w,
    "checkpoint": lambda x, w: checkpoint(layer, x, w, use_reentrant=False),
    "cond": lambda x, w: torch.cond(x.sum() > 0, layer, lambda x, w: (x @ w).cos(), (x, w)),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_second_start_traces_nothing_and_reports_the_same(traces_in, function, dynamic):
    assert traces_in(function, leaf(6, 8), leaf(8, 8), dynamic=dynamic) == 1
    first = opkiln.torch.report()
    assert traces_in(function, leaf(10 if dynamic else 6, 8), leaf(8, 8), dynamic=dynamic) == 0
    assert opkiln.torch.report() == first


def test_inputs_of_another_type_miss(traces_in):
    w = leaf(8, 8)
    inputs = [leaf(8, 8), leaf(7, 8), torch.randn(8, 8), torch.randn(8, 8).t()]
    inputs += [torch.randn(9, 8)[1:]]
    assert [traces_in(layer, x, w) for x in inputs * 2] == [1] * 5 + [0] * 5


@pytest.mark.parametrize("pair", [(0.5, 0.25), (0.0, -0.0), (1, 1.0)])
def test_constants_are_in_the_key(traces_in, pair):
    for number in pair:
        assert traces_in(lambda x, n=number: 1 / (x * n), torch.arange(1, 5)) == 1


def test_a_float_that_tracing_fixed_is_not_reused(traces_in):
    def activate(x, slope):
        return functional.elu(x, slope)

    counts = [traces_in(activate, leaf(9), slope, dynamic=True) for slope in (0.1, 0.2, 0.1)]
    assert list(map(bool, counts)) == [True, True, False]


def test_a_hit_is_right_on_both_sides_of_a_guard(traces_in):
    def head(x):
        return x[:20].repeat(2).unfold(0, 2, 2).sum(1)

    traces_in(head, leaf(6), dynamic=True)
    torch.compiler.reset()
    ours = compiled(head, dynamic=True)
    for length in (8, 40, 20, 3):
        assert_same(ours, head, leaf(length))


@pytest.mark.parametrize(
    "setting",
    [
        torch.no_grad,
        lambda: torch.autocast("cpu", torch.bfloat16),
        lambda: torch._functorch.config.patch(activation_memory_budget=0.5),
        lambda: torch.compiler.config.patch(cache_key_tag="other"),
        lambda: torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
    ],
)
def test_global_settings_are_in_the_key(traces_in, setting):
    assert traces_in(torch.sin, leaf(4)) == 1
    with setting():
        assert traces_in(torch.sin, leaf(4)) == 1


def test_options_target_and_version_are_in_the_key(traces_in, monkeypatch):
    assert traces_in(torch.sin, leaf(4)) == 1
    assert traces_in(torch.sin, leaf(4), timeout=20) == 0
    assert traces_in(torch.sin, leaf(4), eager_random=True) == 1
    assert traces_in(torch.sin, leaf(4), fx_graph_cache=False) == 1
    monkeypatch.setattr(cache_key, "target_for", lambda _: "x86-64-v2")
    assert traces_in(torch.sin, leaf(4)) == 1
    monkeypatch.setattr(cache_key, "versions", lambda: "later")
    assert traces_in(torch.sin, leaf(4)) == 1


def test_a_custom_operator_may_change_its_gradient(traces_in):
    @torch.library.custom_op("restarts::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return 2 * x

    twice.register_fake(torch.empty_like)
    for factor in (2, 3):
        twice.register_autograd(lambda _ctx, grad, factor=factor: factor * grad)
        assert traces_in(lambda x: twice(x).sin(), leaf(4)) == 1


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-99] + b"?" + b[-98:], bytearray]
)
def test_a_damaged_or_renamed_file_is_a_miss(traces_in, damage):
    traces_in(torch.sin, leaf(4))
    (sine,) = trace_files()
    traces_in(torch.cos, leaf(4))
    (cosine,) = set(trace_files()) - {sine}
    cosine.write_bytes(damage((sine if damage is bytearray else cosine).read_bytes()))
    assert [traces_in(torch.cos, leaf(4)) for _ in range(2)] == [1, 0]


@pytest.mark.filterwarnings("ignore:opkiln cannot keep")
@pytest.mark.parametrize("level", [0, 1])
def test_a_folder_that_others_can_write_to_is_not_read(traces_in, level):
    traces_in(torch.sin, leaf(4))
    trace_files()[0].parents[level].chmod(0o777)
    assert traces_in(torch.sin, leaf(4)) == 1


def test_the_folder_keeps_to_its_bound(traces_in, monkeypatch):
    traces_in(torch.sin, leaf(4))
    size = trace_files()[0].stat().st_size
    monkeypatch.setenv("OPKILN_LOCAL_CACHE_MIB", str(2.5 * size / 2**20))
    for function in (torch.cos, torch.sin, torch.tan):
        traces_in(function, leaf(4))
    assert len(trace_files()) == 2
    assert traces_in(torch.sin, leaf(4)) == 0


def test_a_hit_records_its_requests(traces_in, tmp_path):
    for start in ("first", "second"):
        traces_in(layer, leaf(6, 8), leaf(8, 8), record=tmp_path / start)
    first, second = (
        {x.name for x in (tmp_path / start).iterdir()} for start in ("first", "second")
    )
    assert first == second != set()


def test_a_hit_still_sees_inputs_that_overlap():
    def shift(a, b):
        a.add_(1)
        return b * 2

    for _ in range(2):
        torch.compiler.reset()
        ours, x = compiled(shift), torch.zeros(4)
        ours(torch.zeros(4), torch.zeros(4))
        assert ours(x, x[:]).tolist() == [2] * 4


def test_the_report_follows_an_edited_file(traces_in, tmp_path):
    for blank_lines, traces in [(0, 1), (5, 0)]:
        path = tmp_path / f"model{blank_lines}.py"
        path.write_text("\n" * blank_lines + "def f(x):\n    y = x + 1\n    return y.sort()[0]\n")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        assert traces_in(module.f, torch.randn(4)) == traces
        assert f"no such operator ({path}:{blank_lines + 3})" in str(opkiln.torch.report())


def test_an_optimisers_step_hits(monkeypatch):
    def train():
        torch.compiler.reset()
        torch.manual_seed(0)
        model = nn.Linear(4, 4)
        step = opkiln.torch.compile_optimizer(torch.optim.AdamW(model.parameters()))
        for _ in range(2):
            model(torch.ones(4)).square().sum().backward()
            step()
        return model.state_dict()

    first = train()
    monkeypatch.delattr(tracing, "trace")
    torch.testing.assert_close(train(), first, rtol=0, atol=0)


def test_a_graph_may_be_retained_after_a_first_backward_pass():
    ours = compiled(layer)
    ours(leaf(6, 8), leaf(8, 8)).sum().backward()
    x = leaf(6, 8)
    y = ours(x, leaf(8, 8)).square().sum()
    first, second = (torch.autograd.grad(y, x, retain_graph=True) for _ in range(2))
    torch.testing.assert_close(first, second)

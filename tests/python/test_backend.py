"""torch.compile: regions, views, strides, mutation, dynamic shapes, autocast and the report."""

import gc
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
import torch.nn.functional as nn_functional
from comparison import assert_same, check, compiled, leaf

import opkiln
import opkiln.torch


def test_the_name_needs_no_import():
    script = """if True:
        import sys, torch
        increment = torch.compile(lambda x: x + 1, backend="opkiln", mode="max-autotune")
        assert increment(torch.ones(2))[0] == 2
        assert sys.modules["opkiln.torch"].report().regions == 1
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_kernels_take_and_give_pytorch_tensors():
    kernel = opkiln.Client().compile("input x: bf16[n]; output y = x * 2")
    x = torch.randn(5, dtype=torch.bfloat16)
    torch.testing.assert_close(kernel(x), x * 2)


def test_a_region_spans_reductions_and_views():
    def function(x, bias):
        y = (x + bias).softmax(-1).transpose(0, 1).reshape(8, 24)
        return (y[:, 3:20:2] * 2).sum(1), y.amax()

    assert check(function, torch.randn(4, 8, 6), torch.randn(6)).regions == 1


def test_a_region_never_encloses_a_call_of_atens():
    def function(x, w):
        y = x.tanh()
        return y + torch.conv1d(y, w, groups=2).relu()

    report = check(function, torch.randn(2, 4, 4), torch.randn(4, 2, 1))
    assert (report.regions, report.fused_share) == (2, 1)


def test_readers_of_one_large_tensor_share_a_region():
    assert check(lambda x: (x.amax(0), x.amin(1), x * 2), torch.randn(64, 128)).regions == 1


def test_a_long_chain_is_cut_within_the_limits():
    def function(x):
        for i in range(300):
            x = x.flip(0) if i % 50 == 0 else -x
        return x

    assert check(function, torch.randn(7)).regions == 2


def test_the_report_gives_reasons():
    def function(x, z):
        return torch.conv1d(x, x[:, :2], groups=3).exp().sort().values, z * 2

    report = check(function, torch.randn(3, 6, 3), torch.randn(3, dtype=torch.complex64))
    reasons = {row.operator: row.reason for row in report.rows}
    assert reasons.pop("aten.exp.default") == ""
    assert "oneDNN is faster" in reasons.pop("aten.convolution.default")
    assert "complex64" in reasons.pop("aten.mul.Tensor")
    assert list(reasons.values()) == ["opkiln has no such operator"]
    assert "33.3% of fusible nodes fused" in str(report)


STRIDED = {
    "transposed": lambda x: x.transpose(1, 3),
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "sliced": lambda x: x[1:, ::2, :, 1:-1],
    "expanded": lambda x: x[:, :1].expand(-1, 5, -1, -1),
    "empty": lambda x: x[:, :, :0],
}


@pytest.mark.parametrize("arrange", STRIDED.values(), ids=STRIDED)
def test_results_have_eager_modes_strides(arrange):
    def function(x):
        return x.sin() * 2, x.mean((0, 2))

    x = arrange(torch.randn(3, 5, 4, 6))
    results = compiled(function)(x)
    torch.testing.assert_close(results, function(x), check_stride=x.numel() > 0, equal_nan=True)
    assert all(result._base is None for result in results)


def test_results_that_are_views_still_alias():
    def function(x):
        y = x + 1
        return y, y.t(), x[1]

    x = torch.randn(3, 3)
    y, view, row = compiled(function)(x)
    assert view.data_ptr() == y.data_ptr()
    assert row.data_ptr() == x[1].data_ptr()


def test_an_operator_may_give_other_strides_than_it_foretold():
    @torch.library.custom_op("opkiln_test::turned", mutates_args=())
    def turned(x: torch.Tensor) -> torch.Tensor:
        return x.t().contiguous().t()

    turned.register_fake(torch.empty_like)
    assert check(lambda x: turned(x) * 2, torch.randn(3, 4)).regions == 1


def shift_rows(x, y):
    x.copy_(x.flip(0) + y.t())


def read_around_a_product(x, y):
    old = x @ y
    x.mul_(2)
    return old + 1, x @ y


def swap(x, y):
    old = x.clone()
    x.copy_(y)
    y.copy_(old)


def write_parts(x, y):
    x[1:3].add_(y[:2])
    x[:, 0] = 7
    return x.sum(0), x.t() + y


def read_an_opaque_view(x, y):
    x.add_(x.diagonal() * y)
    return x


@pytest.mark.parametrize(
    "arrange", [lambda x: x[:, :4].clone(), lambda x: x[:, :4].clone().t(), lambda x: x[:, ::2]]
)
@pytest.mark.parametrize(
    "function", [shift_rows, read_around_a_product, swap, write_parts, read_an_opaque_view]
)
def test_mutation(function, arrange):
    check(function, arrange(torch.randn(4, 8)), torch.randn(4, 4))


def test_a_mutation_is_fused_and_seen_by_autograd():
    x = torch.randn(5)
    product = (leaf(5) * x).sum()
    compiled(lambda x: x.mul_(2))(x)
    assert opkiln.torch.report().fused_share == 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def attention_like(x, gain):
    heads = nn_functional.layer_norm(x, [8], gain).view(x.shape[0], -1, 2, 4).transpose(1, 2)
    scores = (heads @ heads.mT / x.shape[1] ** 0.5).tril().softmax(-1)
    return (scores @ heads).transpose(1, 2).reshape(-1, 8).var(0)


def shifted_loss(x, gain):
    labels = torch.arange(x.shape[0] * (x.shape[1] - 1)) % 8
    return nn_functional.cross_entropy((x * gain)[:, :-1].reshape(-1, 8), labels)


def joined_and_halved(x, gain):
    y = torch.cat([x, x * gain], 1).tanh()
    return y[:, x.shape[1] // 2 :].exp().mean(1), nn_functional.pad(x, (0, 0, 1, 2)).cumsum(1)


@pytest.mark.parametrize("function", [attention_like, shifted_loss, joined_and_halved])
def test_new_sizes_compile_nothing(function, server):
    ours = compiled(function, dynamic=True)
    assert_same(ours, function, leaf(3, 5, 8), leaf(8))
    compiles = server.compiles
    for batch, length in [(2, 7), (9, 33), (4, 4)]:
        assert_same(ours, function, leaf(batch, length, 8), leaf(8), rtol=1e-5, atol=1e-5)
    assert server.compiles == compiles > 0
    assert opkiln.torch.report().fused_share > 0.7


@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True)
def test_sizes_and_numbers_that_depend_on_data():
    def function(x):
        return (x[x > 0] * 2).exp() + x.sum().item()

    ours = compiled(function)
    for x in (torch.randn(20), -torch.ones(20), torch.eye(20)[3]):
        assert_same(ours, function, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x.cos()[: n.item()].sum(0),
        lambda x, n: x.exp()[n.item() :].sin() * 2,
        lambda x, n: (x.detach() * 2).narrow(1, 0, n.item()).cumsum(1) + x.sum(),
        lambda x, n: (x + 1)[n.item()].tanh(),
        lambda x, n: x.sin()[:, : n.item()].t().reshape(-1) + 1,
        lambda x, n: torch.ones(n.item() + 1).cumsum(0) * x.sum(),
        lambda x, n: nn_functional.pad(x.cos(), (0, n.item())).softmax(-1),
    ],
)
@pytest.mark.parametrize("needs_gradient", [False, True])
@torch._dynamo.config.patch(capture_scalar_outputs=True)
def test_views_whose_sizes_depend_on_data(function, needs_gradient):
    ours = torch.compile(function, backend="opkiln")
    for n in (2, 3, 1, 0):
        assert_same(
            ours, function, torch.randn(5, 4, requires_grad=needs_gradient), torch.tensor(n)
        )


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:, x.shape[1] // 2 :] + x[:, :-1],
        lambda x: x.chunk(2, 1)[1] * x,
        lambda x: x[:, :-1].diagonal() + x[:, :-1],
    ],
)
def test_sizes_that_only_a_guard_makes_equal(function):
    assert_same(compiled(function, dynamic=True), function, leaf(5, 3))


def test_autocast():
    def function(x, w, bias):
        with torch.autocast("cpu", torch.bfloat16):
            hidden = nn_functional.gelu(nn_functional.linear(x, w, bias))
            return hidden, nn_functional.layer_norm(hidden + x, [16]).softmax(-1)

    report = check(function, leaf(8, 16), leaf(16, 16), leaf(16), rtol=1.6e-2, atol=1e-3)
    assert report.fused_share == 1


def test_a_reset_frees_the_graphs():
    def live_graphs():
        torch.compiler.reset()
        gc.collect()
        return sum(type(x) is torch.fx.Graph for x in gc.get_objects())

    counts = []
    for _ in range(4):
        compiled(lambda x: x.sin().sum())(leaf(4)).backward()
        counts.append(live_graphs())
    assert counts[-1] <= counts[1]
    assert opkiln.torch.report().graphs == 8


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match="no option 'timout'"):
        compiled(lambda x: x + 1, timout=3)(torch.ones(2))


def busy_threads(work):
    """How many threads of this process did a tenth or more of the work."""

    def ticks():
        stats = {task: (task / "stat").read_text() for task in Path("/proc/self/task").iterdir()}
        return {task: int(text.rpartition(")")[2].split()[11]) for task, text in stats.items()}

    before, start = ticks(), time.process_time()
    while time.process_time() < start + 1:
        work()
    used = [now - before.get(task, 0) for task, now in ticks().items()]
    return sum(10 * amount > sum(used) for amount in used)


def test_kernels_obey_set_num_threads():
    function, x = compiled(lambda x: x.sin().tan()), torch.randn(1 << 20, dtype=torch.float64)
    original = torch.get_num_threads()
    try:
        for threads in (1, min(len(os.sched_getaffinity(0)), 2)):
            torch.set_num_threads(threads)
            function(x)
            assert busy_threads(lambda: function(x)) == threads
    finally:
        torch.set_num_threads(original)

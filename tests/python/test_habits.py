"""What users of PyTorch and NumPy do without thinking of opkiln."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from comparison import assert_same, check, compiled, leaf
from torch.nn import functional

import opkiln.torch

LAUNCH = """
import os, numpy, opkiln
before = len(os.listdir("/proc/self/task"))
kernel = opkiln.Client().compile("input x: f32[n]; output y = exp(x)")
kernel(numpy.ones(1 << 20, numpy.float32))
print(os.getpid(), kernel.key[:12], len(os.listdir("/proc/self/task")) - before)
print(open("/proc/self/maps").read())
"""


def launch_with(**environment):
    command = [sys.executable, "-c", LAUNCH]
    return subprocess.check_output(command, env=os.environ | environment, text=True).splitlines()


def layer(x, w):
    return functional.gelu(x @ w + 1)


def test_the_profiler_names_each_region():
    ours, inputs = compiled(layer), (torch.randn(6, 8), torch.randn(8, 8))
    ours(*inputs)
    with torch.profiler.profile() as profile:
        ours(*inputs)
    assert "opkiln::mm_gelu_add" in [event.key for event in profile.key_averages()]


def test_perf_finds_a_kernels_name():
    first, *mappings = launch_with(OPKILN_PERF_MAP="1")
    pid, key, _ = first.split()
    path = Path(f"/tmp/perf-{pid}.map")
    start, size, name = path.read_text().split()
    path.unlink()
    assert name == f"opkiln::{key}"
    executable = (line.partition("-")[0] for line in mappings if " r-xp " in line)
    assert any(0 <= int(address, 16) - int(start, 16) < int(size, 16) for address in executable)


@pytest.mark.parametrize(("setting", "most"), [("1", 1), ("1,4", 1), ("999", 999), ("many", 999)])
def test_omp_num_threads_bounds_the_threads(setting, most):
    started = int(launch_with(OMP_NUM_THREADS=setting)[0].split()[2])
    assert 1 + started == min(most, len(os.sched_getaffinity(0)))


def test_output_code_shows_each_request():
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    torch._logging.set_logs(output_code=True)
    torch._inductor.codecache.output_code_log.addHandler(handler)
    try:
        check(layer, torch.randn(6, 8), torch.randn(8, 8))
    finally:
        torch._inductor.codecache.output_code_log.removeHandler(handler)
        torch._logging.set_logs()
    ((title, _, request),) = (message.partition("\n") for message in messages)
    assert title.startswith("opkiln::mm_gelu")
    assert len(opkiln.Client().compile(request).inputs) >= 2


def test_the_report_has_the_line_that_calls_a_module():
    pool = torch.nn.FractionalMaxPool2d(2, output_size=2)

    def pooled(x):
        return pool(x.exp())

    compiled(pooled)(leaf(1, 1, 5, 5))
    lines = opkiln.torch.report().lines
    assert {*map(tuple, lines.values())} == {(f"{__file__}:{pooled.__code__.co_firstlineno + 1}",)}
    assert any("backward" in row.operator for row in lines)


@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "max-autotune"},
        {"mode": "reduce-overhead"},
        {"options": {"triton.cudagraphs": True, "epilogue-fusion": False, "timeout": 20}},
    ],
)
def test_inductors_settings_are_accepted(settings):
    assert_same(torch.compile(torch.sin, backend="opkiln", **settings), torch.sin, leaf(4))
    assert opkiln.torch.report().regions == 2


def test_fallback_random_gives_eager_modes_mask():
    masks = []
    for function in (compiled(functional.dropout, fallback_random=True), functional.dropout):
        torch.manual_seed(0)
        masks.append(function(torch.ones(100)))
    assert torch.equal(*masks)


@pytest.mark.parametrize("name", ["stirct", "triton.cudagraph"])
def test_a_misspelt_option_is_an_error(name):
    with pytest.raises(Exception, match=f"no option '{name}'"):
        compiled(torch.sin, **{name: True})(leaf(4))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_weights_at_an_odd_address(dtype):
    def odd(x):
        memory = bytearray(1) + bytearray(x.view(torch.uint8).numpy().tobytes())
        return torch.frombuffer(memory, dtype=dtype, offset=1).view(x.shape)

    def step(x, w):
        w.mul_(2)
        return layer(x, w.t())

    x, w = torch.randn(6, 8, dtype=dtype), torch.randn(8, 8, dtype=dtype)
    mapped = odd(w)
    assert mapped.data_ptr() % 2 == 1
    torch.testing.assert_close((compiled(step)(odd(x), mapped), mapped), (step(x, w), w))
    assert opkiln.torch.report().fused_share == 1

"""A server that is absent, frozen, or comes back."""

import time
import warnings

import pytest
import torch
from comparison import assert_same, compiled, leaf

import opkiln
import opkiln.torch


def function(x):
    return (x.exp() @ x).tanh().sum(0)


def fallback_warnings(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work()
    return [str(w.message) for w in caught if w.category is opkiln.torch.FallbackWarning]


def test_without_a_server_it_runs_eagerly_and_warns_once(idle_server):
    ours = compiled(function, strict=False)
    (warning,) = fallback_warnings(
        lambda: [assert_same(ours, function, leaf(n, n)) for n in (4, 4, 5)]
    )
    assert idle_server.address in warning
    assert opkiln.torch.report().fused_share == 0


def test_strict_mode_raises(idle_server):
    with pytest.raises(Exception, match=f"no result from the server at {idle_server.address}"):
        compiled(function)(leaf(4, 4))


def test_a_frozen_server_is_waited_for_once_and_used_when_it_thaws(server):
    ours = compiled(function, strict=False, timeout=2, retry=0.1)
    server.freeze()
    (warning,) = fallback_warnings(lambda: assert_same(ours, function, leaf(4, 4)))
    assert "within 2 s" in warning
    assert_same(compiled(torch.cos, strict=False), torch.cos, leaf(4))
    # That later graph did not ask the server again.
    assert any("node-local" in row.reason for row in opkiln.torch.report().rows)
    opkiln.torch.reporting.records[2:] = []
    server.thaw()
    deadline = time.monotonic() + 120
    while opkiln.torch.report().fused_share < 1:
        assert time.monotonic() < deadline
        assert not fallback_warnings(lambda: assert_same(ours, function, leaf(4, 4)))
        time.sleep(0.05)
    assert_same(ours, function, leaf(4, 4))


def test_a_restarted_job_runs_from_the_local_cache(server):
    assert_same(compiled(function), function, leaf(4, 4))
    server.kill()
    torch.compiler.reset()
    assert_same(compiled(function), function, leaf(4, 4))


def test_a_recording_made_without_a_server_warms_one_for_any_target(idle_server, tmp_path):
    folder = tmp_path / "recorded"
    with pytest.warns(opkiln.torch.FallbackWarning):
        assert_same(compiled(function, strict=False, record=folder), function, leaf(4, 4))
    server = idle_server.start()
    for target in ("host", "aarch64", "sm_90"):
        assert server.run("warm", folder, "--target", target)["compiled"] == 2
    compiles = server.compiles
    torch.compiler.reset()
    assert_same(compiled(function), function, leaf(4, 4))
    assert server.compiles == compiles


@pytest.mark.parametrize(
    "step",
    [
        "opkiln.torch.tracing.store_channels_last",
        "opkiln.torch.compiled_graph.rewrite",
        "opkiln.torch.loader.load",
    ],
)
def test_a_fault_of_the_back_end_ends_no_job(monkeypatch, step):
    def fail(*_):
        raise KeyError("u0")

    monkeypatch.setattr(step, fail)
    ours = compiled(function, strict=False)
    warned = fallback_warnings(lambda: assert_same(ours, function, leaf(4, 4)))
    assert warned
    assert all("failed with KeyError: 'u0'" in warning for warning in warned)
    assert opkiln.torch.report().fused_share == 0
    torch.compiler.reset()
    with pytest.raises(Exception, match="u0"):
        compiled(function)(leaf(4, 4))

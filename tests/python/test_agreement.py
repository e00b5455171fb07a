"""What runs outside autograd follows one choice of all ranks. Two ranks take turns here."""

import dataclasses
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as dist
from comparison import compiled
from torch.testing._internal.distributed.fake_pg import FakeStore  # noqa: F401 (adds the backend)

import opkiln.torch
from opkiln.torch import agreement


@pytest.fixture
def store():
    return dist.TCPStore("127.0.0.1", 0, is_master=True)


@pytest.fixture
def as_rank(monkeypatch, tmp_path, store):
    def run(rank, **options):
        monkeypatch.setenv("OPKILN_HOME", str(tmp_path / f"node {rank}"))
        torch.compiler.reset()
        opkiln.torch.clear_report()
        dist.init_process_group("fake", rank=rank, world_size=2, store=store)
        try:
            weight = torch.linspace(0, 1, 1000)
            compiled(lambda w: w.sub_(w.tanh() * 0.37), **options)(weight)
            return weight, opkiln.torch.report().fused_share
        finally:
            dist.destroy_process_group()

    return run


def test_a_rank_without_a_server_gets_the_first_ones_kernel(server, as_rank):
    first = as_rank(0, strict=False)
    server.kill()
    second = as_rank(1, strict=False)
    assert first[0].equal(second[0])
    assert first[1] == second[1] == 1


def test_all_ranks_fall_back_if_none_had_a_kernel_in_time(idle_server, as_rank):
    with pytest.warns(opkiln.torch.FallbackWarning, match="on every rank"):
        first = as_rank(0, strict=False, timeout=1)
    idle_server.start()
    with pytest.warns(opkiln.torch.FallbackWarning, match="on rank 0"):
        second = as_rank(1, strict=False)
    assert first[0].equal(second[0])
    assert first[1] == second[1] == 0
    with pytest.raises(Exception, match="on rank 0"):
        as_rank(1, strict=True)


def test_no_kernel_is_not_held_against_the_restarted_job(idle_server, as_rank, monkeypatch):
    with pytest.warns(opkiln.torch.FallbackWarning, match="on every rank"):
        as_rank(0, strict=False, timeout=1)
    idle_server.start()
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", "1")
    assert as_rank(0)[1] == as_rank(1)[1] == 1


REGION = (opkiln.Graph("input x: f32[n]; output y = -x"), "cpu")


@pytest.fixture
def agree(monkeypatch, store):
    """Each thread is a rank."""
    own = threading.local()
    monkeypatch.setattr(dist, "get_rank", lambda: own.rank)
    monkeypatch.setattr(dist, "get_world_size", lambda: 2)
    monkeypatch.setattr(dist.distributed_c10d, "_get_default_store", store.clone)

    def run(rank, result):
        own.rank = rank
        return agreement.agree({REGION: result}, patience=3600)[REGION]

    return run


def in_turn(agree, first, second):
    with ThreadPoolExecutor(1) as thread:
        early = thread.submit(agree, 0, first)
        time.sleep(0.3)
        late = agree(1, second)
        return early.result(), late


def test_a_rank_that_is_cut_off_does_not_decide(agree):
    [kernel] = opkiln.Client().fetch([REGION[0]])
    results = in_turn(agree, opkiln.ServerError("cut off"), kernel)
    assert [result.artifact for result in results] == [kernel.artifact] * 2


def test_nobody_waits_once_all_ranks_have_failed(agree):
    results = in_turn(agree, opkiln.ServerError("down"), opkiln.ServerError("down"))
    assert all(isinstance(result, opkiln.ServerError) for result in results)


def test_a_kernel_may_be_larger_than_a_value_of_the_store(agree):
    [kernel] = opkiln.Client().fetch([REGION[0]])
    large = dataclasses.replace(kernel, artifact=random.randbytes(20 << 20))
    results = in_turn(agree, large, opkiln.ServerError("cut off"))
    assert all(result.artifact == large.artifact for result in results)

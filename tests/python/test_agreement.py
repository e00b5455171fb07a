"""What runs outside autograd follows the first rank's choice. Two ranks take turns here."""

import pytest
import torch
import torch.distributed as dist
from comparison import compiled
from torch.testing._internal.distributed.fake_pg import FakeStore  # noqa: F401 (adds the backend)

import opkiln.torch


@pytest.fixture
def as_rank(monkeypatch, tmp_path):
    store = dist.HashStore()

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


def test_all_ranks_fall_back_if_the_first_did(idle_server, as_rank):
    with pytest.warns(opkiln.torch.FallbackWarning, match="on every rank"):
        first = as_rank(0, strict=False)
    idle_server.start()
    with pytest.warns(opkiln.torch.FallbackWarning, match="on rank 0"):
        second = as_rank(1, strict=False)
    assert first[0].equal(second[0])
    assert first[1] == second[1] == 0
    with pytest.raises(Exception, match="on rank 0"):
        as_rank(1, strict=True)

"""Four ranks under torchrun, on gloo. Each has a node-local cache of its own."""

import shutil

import torch
from ranks import torchrun
from servers import free_address

from opkiln.torch.stored_trace import CAN_STORE

RANKS = 4


def run_job(folder, *arguments, **environment):
    """Checks the results, and returns each rank's fused share."""
    folder.mkdir(exist_ok=True)
    torchrun(RANKS, "ddp_job.py", folder, *arguments, **environment)
    ranks = [torch.load(folder / f"{rank}.pt") for rank in range(RANKS)]
    for found in ranks:
        assert found["graphs"] >= 5  # Forward and backward for two sizes, and the optimiser's.
        torch.testing.assert_close(found["opkiln"], found["eager"], rtol=1e-4, atol=1e-5)
        parameters = (found["opkiln"]["parameters"], ranks[0]["opkiln"]["parameters"])
        torch.testing.assert_close(*parameters, rtol=0, atol=0)
    return [found["fused share"] for found in ranks]


def test_each_kernel_is_compiled_once_and_a_second_run_compiles_none(server, tmp_path):
    recorded = tmp_path / "recorded"
    assert run_job(tmp_path / "first", OPKILN_RECORD=str(recorded)) == [1] * RANKS
    compiles = server.compiles
    assert compiles == len({server.run("compile", file)["key"] for file in recorded.glob("*.okg")})
    shutil.copytree(
        tmp_path / "first", tmp_path / "second", ignore=shutil.ignore_patterns("kernels*")
    )
    assert run_job(tmp_path / "second") == [1] * RANKS
    assert torch.load(tmp_path / "second/0.pt")["traces"] == 0 or not CAN_STORE
    assert server.compiles == compiles


def test_the_job_outlives_its_server_and_one_rank_never_had_it(server, tmp_path):
    faults = ["--kill", str(server.process.pid), "--cut-off", "1", free_address()]
    shares = run_job(tmp_path / "job", *faults, OPKILN_STRICT="0")
    assert server.process.poll() is not None
    assert shares[1] < shares[0] == shares[2] == shares[3] < 1


def test_a_restarted_job_gets_the_kernels_that_its_first_attempt_lacked(tmp_path):
    settings = {"OPKILN_STRICT": "0", "PET_MAX_RESTARTS": "1"}
    torchrun(2, "restarted_job.py", tmp_path, free_address(), **settings)
    assert [float(file.read_text()) for file in sorted(tmp_path.glob("attempt *"))] == [0, 0, 1, 1]

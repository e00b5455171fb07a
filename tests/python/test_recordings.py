"""A recording covers the next run, and a miss says what the bundle lacks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from comparison import compiled, leaf
from servers import eventually, free_address

import opkiln
import opkiln.torch
from opkiln.torch import shape_profile


@pytest.fixture
def record(shared_server, tmp_path, monkeypatch):
    """Runs the work, and then leaves its bundle as the only source of kernels."""

    def start_afresh():
        torch.compiler.reset()
        opkiln.torch.clear_report()
        shape_profile._seen.clear()

    def run(work, target="host"):
        start_afresh()
        with monkeypatch.context() as recording:
            recording.setenv("OPKILN_RECORD", str(tmp_path / "recorded"))
            work()
        files = (tmp_path / "recorded").iterdir()
        shared_server.run("bundle", "export", *files, "--target", target, "-o", tmp_path / "bundle")
        start_afresh()
        monkeypatch.setenv("OPKILN_BUNDLE", str(tmp_path / "bundle"))
        monkeypatch.setenv("OPKILN_SERVER", free_address())
        monkeypatch.setenv("OPKILN_LOCAL_CACHE_MIB", "0")
        monkeypatch.setenv("OPKILN_TIMEOUT", "1")

    return run


def loss(x):
    return x.softmax(-1).sin().sum()


def train(*shapes, function=loss):
    step = compiled(function)
    for shape in shapes:
        step(leaf(*shape)).backward()


def test_another_order_of_lengths_needs_no_other_kernel(record):
    record(lambda: train((4, 10), (4, 20)), target="x86-64-v3")
    train((4, 20), (4, 10), (4, 33))
    assert opkiln.torch.report().fused_share == 1


def test_a_last_batch_of_one_and_evaluation_leave_the_training_graph_as_it_was(record):
    def epoch(*lengths):
        train(*((4, length) for length in lengths), (1, 9))
        with torch.no_grad():
            compiled(loss)(torch.rand(3, 7))

    record(lambda: epoch(10, 20))
    epoch(30, 10)
    assert opkiln.torch.report().fused_share == 1


def test_an_integer_argument_stays_dynamic(record):
    def run(*counts):
        step = compiled(lambda x, count: x[:count].exp())
        for count in counts:
            step(torch.rand(50), count)

    record(lambda: run(5, 9))
    run(12, 5)
    assert opkiln.torch.report().fused_share == 1


@pytest.mark.parametrize(
    ("target", "shape", "function", "difference"),
    [
        ("aarch64", (4, 10), loss, "for another target: aarch64, and not x86-64"),
        (
            "host",
            (4, 11),
            loss,
            r"test_recordings.py:\d+, differs in shape: .*4, 10.* became .*4, 11",
        ),
        ("host", (4, 10), lambda x: x.softmax(-1).tanh().sum(), "operator: added .*tanh"),
    ],
)
def test_a_miss_names_the_bundle_and_the_difference(record, target, shape, function, difference):
    record(lambda: train((4, 10)), target)
    with pytest.raises(Exception, match=f"the bundle {os.environ['OPKILN_BUNDLE']} .*{difference}"):
        train(shape, function=function)
    torch.compiler.reset()
    with pytest.warns(opkiln.torch.FallbackWarning, match="the bundle "):
        compiled(function, strict=False)(leaf(*shape))


def test_a_mistyped_bundle_is_an_error_without_strict_too(monkeypatch):
    monkeypatch.setenv("OPKILN_BUNDLE", "kernels.bundel")
    with pytest.raises(Exception, match=r"kernels\.bundel: No such file"):
        compiled(loss, strict=False)(leaf(4, 4))


def test_an_empty_report_claims_nothing():
    report = opkiln.torch.report()
    assert (report.fused_share, str(report)) == (0, "opkiln: 0 graphs, 0 regions, no fusible nodes")


def test_summaries_can_be_turned_off(server, monkeypatch):
    for name, setting in (("silent", "0"), ("talkative", "")):
        variables = os.environ | {"OPKILN_JOB": name, "OPKILN_SUMMARIES": setting}
        program = "import opkiln; opkiln.Client().compile('output y = i32(1)')"
        subprocess.check_call([sys.executable, "-c", program], env=variables)
    assert [job["name"] for job in eventually(lambda: server.run("jobs")["jobs"])] == ["talkative"]


def test_fine_tuning_with_another_seed_runs_from_an_avx2_bundle(shared_server, tmp_path):
    def run(seed, **variables):
        command = [sys.executable, Path(__file__).with_name("fine_tuning_job.py"), str(seed)]
        variables["OPKILN_HOME"] = str(tmp_path / f"home{seed}")
        return json.loads(subprocess.check_output(command, env=os.environ | variables))

    recorded = run(1, OPKILN_RECORD=str(tmp_path / "recorded"))
    bundle = tmp_path / "bundle"
    shared_server.run("bundle", "export", tmp_path / "recorded", "--target=x86-64-v3", "-o", bundle)
    alone = run(2, OPKILN_BUNDLE=str(bundle), OPKILN_SERVER=free_address())
    assert not {*recorded["lengths"][:2]} & {*alone["lengths"][:2]}
    assert alone["share"] == pytest.approx(recorded["share"], abs=0.01)
    assert alone["share"] > 0.95

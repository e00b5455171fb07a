"""CI and three jobs use a server. Prometheus and `opkiln jobs` must show just what they did."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from clusters import Proxy
from servers import eventually

USERS = ("ci", "vision", 'speech"\\{ü}')


@contextlib.contextmanager
def job(**variables):
    """Gives a function that takes a step, and returns the fused share."""
    command = [sys.executable, Path(__file__).with_name("day_job.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:

        def step():
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield step
    assert process.returncode == 0


def test_every_figure_is_what_happened(server, query, own, graphs, tmp_path, monkeypatch):
    def expect(figures):
        found = {}

        def look():
            found.update({expression: query(f"sum({expression})") for expression in figures})
            return found == {expression: [value] for expression, value in figures.items()}

        with contextlib.suppress(AssertionError):
            eventually(look)
        assert found == {expression: [value] for expression, value in figures.items()}

    tokens = {user: tmp_path / f"token{i}" for i, user in enumerate(USERS)}
    for i, file in enumerate(tokens.values()):
        file.write_text(str(i) * 16)
    lines = (f"admin {user} {file.read_text()}\n" for user, file in tokens.items())
    (tmp_path / "tokens").write_text("".join(lines))
    server.start("--token-file", tmp_path / "tokens")
    monkeypatch.setenv("OPKILN_SERVER", server.address)
    monkeypatch.setenv("OPKILN_TOKEN_FILE", str(tokens["ci"]))

    assert server.call("warm", "--check", graphs).returncode == 1
    server.run("warm", graphs)
    server.run("cache", "pin", "model", graphs)
    server.run("bundle", "export", graphs, "-o", tmp_path / "bundle")
    expect(
        {
            'opkiln_warm_up_requests_total{result="miss"}': 10,
            'opkiln_warm_up_requests_total{result="hit"}': 20,
            "opkiln_requests_total": 0,
            "opkiln_errors_total": 0,
            "opkiln_compile_saved_seconds_total": 0,
        }
    )
    status = server.run("status")
    assert (status["hit_rate"], status["seconds_saved"]) == (0, 0)
    [warm_up_seconds] = query("sum(opkiln_stage_duration_seconds_sum)")

    # The first job compiles its two kernels, and the second finds them on its machine.
    vision = {"OPKILN_TOKEN_FILE": str(tokens["vision"]), "OPKILN_LOCAL_CACHE_MIB": "9"}
    for name in ({}, {"SLURM_JOB_NAME": "again\n\x1b[2J"}):
        with job(**vision, **name) as step:
            assert step() == 0.8
            expect({'opkiln_job_nodes{user="vision",state="fused"}': 4, "opkiln_job_nodes": 5})
        expect({"opkiln_job_nodes": 0})

    # The third is cut off at first, and then gets them from the server.
    proxy = own(Proxy(server))
    proxy.is_cut = True
    speech = {"OPKILN_TOKEN_FILE": str(tokens[USERS[2]]), "OPKILN_JOB": "cut off"}
    with job(**speech, OPKILN_SERVER=proxy.address, OPKILN_TIMEOUT="2", OPKILN_RETRY="3") as step:
        assert step() == 0
        proxy.is_cut = False
        # It tries again only in a step, but its summaries get through by themselves.
        expect({"opkiln_job_unfused_regions": 2, 'opkiln_job_nodes{state="no_kernel"}': 4})
        eventually(lambda: query('ALERTS{alertname="OpkilnJobsRunUnfused"}'))
        eventually(lambda: step() == 0.8)
        expect({"opkiln_job_unfused_regions": 0, 'opkiln_job_nodes{state="fused"}': 4})

    expect(
        {
            'opkiln_job_kernels_total{user="vision",result="compiled"}': 2,
            'opkiln_job_kernels_total{user="vision",result="local_hit"}': 2,
            'opkiln_job_kernels_total{user=~"speech.....",result="failed"}': 2,
            'opkiln_job_kernels_total{user=~"speech.....",result="hit"}': 2,
            "opkiln_job_kernels_total": 8,
            'opkiln_requests_total{result="miss"}': 2,
            'opkiln_requests_total{result="hit"}': 2,
            "opkiln_compiles_total": 12,
            "opkiln_errors_total": 0,
            "opkiln_job_nodes": 0,
        }
    )
    [all_seconds] = query("sum(opkiln_stage_duration_seconds_sum)")
    saved = pytest.approx([2 * (all_seconds - warm_up_seconds)], abs=1e-5)
    assert query("opkiln_compile_saved_seconds_total") == saved
    assert query("sum(opkiln_job_saved_seconds_total)") == saved
    assert server.run("status")["hit_rate"] == pytest.approx(4 / 6)

    jobs = server.run("jobs")["jobs"]
    fields = (
        "name",
        "user",
        "running",
        "local_hits",
        "hits",
        "compiles",
        "failures",
        "fused_nodes",
    )
    assert [[row[field] for field in fields] for row in jobs] == [
        ["cut off", USERS[2], 0, 0, 2, 0, 2, 4],
        ["again\n\x1b[2J", "vision", 0, 2, 0, 0, 0, 4],
        ["day_job.py", "vision", 0, 0, 0, 2, 0, 4],
    ]
    assert jobs[0]["seconds_waited"] > 1
    waited = sum(row["seconds_waited"] for row in jobs)
    assert query("sum(opkiln_job_waited_seconds_total)") == pytest.approx([waited])
    table = server.call("jobs").stdout
    assert (table.count("\n"), table.count("\x1b")) == (4, 0)

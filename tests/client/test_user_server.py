"""The per-user server is replaced without the user's help."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from servers import eventually, graph, install, kill_children
from servers import opkiln as cli

import opkiln


@pytest.fixture(autouse=True)
def home(isolated):
    yield Path(os.environ["OPKILN_HOME"])
    cli("stop", check=False)


def status():
    return json.loads(cli("status", "--json").stdout)


def is_running(pid):
    return Path(f"/proc/{pid}/cwd").exists()


MISHAPS = {
    "no socket": lambda home, _pid: (home / "server.sock").unlink(),
    "no socket or lock": lambda home, _pid: [path.unlink() for path in home.glob("server.sock*")],
    "no home": lambda home, _pid: shutil.rmtree(home.rename(home.with_name("removed"))),
    "stopped": lambda _home, pid: os.kill(pid, signal.SIGSTOP),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_new_and_connected_clients_go_on(home, graphs, mishap):
    connected = opkiln.Client(timeout=60)
    for go_on in (lambda: connected.compile(graph(99)), lambda: cli("warm", graphs)):
        connected.compile(graph(0))
        pid = status()["pid"]
        MISHAPS[mishap](home, pid)
        go_on()
        assert status()["pid"] != pid
        eventually(lambda pid=pid: not is_running(pid))


def test_stop_ends_a_stopped_server_that_has_lost_its_files(home):
    pid = status()["pid"]
    MISHAPS["stopped"](home, pid)
    MISHAPS["no socket or lock"](home, pid)
    cli("stop")
    assert not is_running(pid)


def test_a_server_whose_install_has_gone_is_replaced(graphs, tmp_path):
    programs = install(tmp_path / "first")
    subprocess.check_call([programs / "opkiln", "start"])
    pid = status()["pid"]
    programs.parent.rename(tmp_path / "moved")
    kill_children(pid)
    cli("warm", graphs)
    assert status()["pid"] != pid


def test_it_does_not_inherit_the_core_that_openmp_bound_a_job_to(monkeypatch):
    cores = os.sched_getaffinity(0)
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    subprocess.check_call(["taskset", "-c", str(min(cores)), "opkiln", "start"])
    assert os.sched_getaffinity(status()["pid"]) >= cores


def test_a_read_only_home_is_named(home, unshare):
    home.mkdir()
    script = 'mount -t tmpfs -o ro,mode=700 tmpfs "$OPKILN_HOME" && opkiln status'
    done = subprocess.run([*unshare, "sh", "-c", script], capture_output=True, text=True)
    assert "Read-only file system; set OPKILN_HOME" in done.stderr

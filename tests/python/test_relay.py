"""The child process that makes the calls."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from servers import eventually, graph

import opkiln


def read_proc(path):
    """Empty if the process or thread has gone since it was listed."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def relays():
    children = (read_proc(task / "children").split() for task in Path("/proc/self/task").iterdir())
    pids = [int(pid) for some in children for pid in some]
    return [pid for pid in pids if read_proc(Path(f"/proc/{pid}/cmdline")) == "opkiln\0relay\0"]


def test_one_serves_all_threads_and_a_call_that_hangs_holds_up_no_other(server, shared_server):
    stuck, client = opkiln.Client(timeout=600), opkiln.Client(shared_server.address)
    server.freeze()
    with ThreadPoolExecutor(33) as pool:
        waiting = pool.submit(stuck.compile, graph(99))
        assert len({kernel.key for kernel in pool.map(client.compile, map(graph, range(32)))}) == 32
        assert len(relays()) == 1
        assert not waiting.done()
        server.thaw()
        assert not waiting.result().cache_hit


def test_a_call_outlives_it(server):
    client = opkiln.Client(timeout=600)
    client.compile(graph(0))
    server.freeze()
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(client.compile_all, [graph(0), graph(i)]) for i in (1, 2)]
        for _ in range(2):
            (relay,) = relays()
            os.kill(relay, signal.SIGKILL)
            eventually(lambda relay=relay: relays() not in ([], [relay]))
        server.thaw()
        assert [[k.inputs[0].shape[0] for k in call.result()] for call in calls] == [[1, 2], [1, 3]]


def test_a_stopped_one_costs_one_call():
    client = opkiln.Client(timeout=60)
    client.compile(graph(0))
    (relay,) = relays()
    os.kill(relay, signal.SIGSTOP)
    # Its threads may still answer until the signal has reached them all.
    os.waitid(os.P_PID, relay, os.WSTOPPED | os.WNOWAIT)
    with pytest.raises(opkiln.ServerError, match="within 1 s"):
        opkiln.Client(timeout=1).compile(graph(1))
    client.compile(graph(1))
    assert len(relays()) == 1


def test_settings_are_those_of_each_client(monkeypatch, tmp_path):
    before = opkiln.Client()
    monkeypatch.setenv("OPKILN_BUNDLE", str(tmp_path / "absent \udcff"))
    with pytest.raises(opkiln.ArtifactError, match="absent"):
        opkiln.Client().compile(graph(0))
    before.compile(graph(0))


def test_it_needs_no_interpreter_and_leaves_with_its_parent():
    script = f"""if True:
        import os, signal, socket, sys
        sys.executable, os.environ["PATH"] = "", ""
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        socket.setdefaulttimeout(0.001)
        os.close(0)
        import opkiln
        opkiln.Client().compile({graph(0)!r})
        maps = open("/proc/self/maps").read()
        assert "grpc" not in maps and "protobuf" not in maps and "torch" not in maps
        print("done")
    """
    # This returns only when the relay has closed its copy of the pipe.
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"done\n"

"""Requests past each limit, against a server with little memory."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from servers import eventually, nested_graph, write_graphs

MIB = 1 << 20
INPUT = "input x: f32[8]\n"


def chain(length):
    steps = "".join(f"v{i + 1} = exp(v{i})\n" for i in range(length))
    return f"input v0: f32[8]\n{steps}output y = v{length}"


REQUESTS = {
    "bytes": (lambda: INPUT + "#" * 17 * MIB, "16 MiB"),
    "nodes": (lambda: chain(600_000), "10000"),
    "elements": (lambda: "input x: f32[1048576, 1048576, 2]\noutput y = x + 1", "2\\^40"),
    "rank": (lambda: f"input x: f32[{'1,' * 8}1]\noutput y = x + 1", "rank"),
    "brackets": (lambda: INPUT + "output y = " + "(" * 15 * MIB, "64"),
    "signs": (lambda: INPUT + "output y = " + "-" * 15 * MIB, "64"),
    "terms": (lambda: INPUT + "output y = x" + "+x" * 7 * MIB, "10000"),
    "table": (lambda: f"{INPUT}t: f32[{7 * MIB}] = [{'1,' * 7 * MIB}]", "lists.*over the limit"),
    "name": (lambda: f"input {'x' * 15 * MIB}: f32[8]", "250"),
    "JSON depth": (lambda: '{"op_desc": ' + "[" * 15 * MIB, "64"),
    "JSON nodes": (lambda: '{"nodes": [' + "{}," * 5 * MIB + "{}]}", "limit"),
    "JSON values": (lambda: '{"op_desc": [' + "1," * 7 * MIB + "1]}", "limit"),
    "binary nodes": (lambda: "\x12\x02\x22\x00" * 3 * MIB, "limit"),
    "graph-kernel nodes": (lambda: json.dumps({"op_desc": [{}] * 3 * MIB}), "limit"),
}


@pytest.mark.parametrize("kind", REQUESTS)
def test_a_request_past_a_limit_is_refused(server, graphs, tmp_path, kind):
    make, cause = REQUESTS[kind]
    (tmp_path / "request").write_text(make())
    server.start("--workers", "1", program=("prlimit", f"--data={1024 * MIB}", "opkiln-server"))
    refusal = server.call("compile", tmp_path / "request").stderr
    assert re.search(cause, refusal.removeprefix(f"opkiln: {tmp_path}")), refusal
    assert len(refusal) < 1000
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 400 * 1024
    assert server.run("warm", graphs)["compiled"] == 10


def test_large_imports_hold_up_no_small_request(server, graphs, tmp_path):
    server.start().run("warm", graphs)
    for number in range(128):
        (tmp_path / f"{number}.okg").write_text(nested_graph(14, number))
    flood = ["opkiln", "warm", "--check", *tmp_path.glob("*.okg"), "--server", server.address]
    with subprocess.Popen(flood, stderr=subprocess.DEVNULL) as flooder:
        eventually(lambda: server.metric("opkiln_large_imports") > 100)
        found = server.run("warm", graphs, write_graphs(tmp_path / "new", range(10, 20)))
        assert (found["cached"], found["compiled"]) == (10, 10)
        assert flooder.poll() is None
        flooder.kill()
    eventually(lambda: server.metric("opkiln_large_imports") == 0)

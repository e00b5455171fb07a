"""The node-local cache, and recording."""

import hashlib
import json
import os
import subprocess
import sys
import time

import pytest
from servers import eventually

import opkiln


def graph(i):
    return f"input x: i32; output y = x + {i}"


def files(tmp_path):
    return list((tmp_path / "home/kernels").iterdir())


def test_a_later_client_needs_no_server(server):
    opkiln.Client().compile(graph(1))
    server.kill()
    assert opkiln.Client().compile(graph(1))(2) == 3
    with pytest.raises(opkiln.ServerError, match=server.address):
        opkiln.Client(timeout=1).compile(graph(2))


def test_it_keeps_the_most_recently_used_within_its_bound(tmp_path):
    client = opkiln.Client(local_cache_mib=1 / 32)
    for i in range(1, 20):
        client.compile_all([graph(0), graph(i)])
        assert sum(file.stat().st_size for file in files(tmp_path)) <= 32 << 10
    kept = client.fetch([graph(0), graph(19), graph(1)], offline=True)
    assert [isinstance(result, opkiln.CompiledKernel) for result in kept] == [True, True, False]


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-1], lambda b: b"", lambda b: b.replace(b'"slot":0', b'"slot":1')],
)
def test_a_damaged_entry_is_fetched_again(tmp_path, damage):
    opkiln.Client().compile(graph(1))
    (file,) = files(tmp_path)
    good = file.read_bytes()
    file.write_bytes(damage(good))
    assert opkiln.Client().compile(graph(1))(2) == 3
    assert file.read_bytes() == good


def test_an_entry_under_another_ones_name_is_a_miss(tmp_path):
    client = opkiln.Client()
    client.compile(graph(1))
    (first,) = files(tmp_path)
    client.compile(graph(2))
    (second,) = set(files(tmp_path)) - {first}
    second.write_bytes(first.read_bytes())
    assert isinstance(client.fetch([graph(2)], offline=True)[0], opkiln.ServerError)
    assert client.compile(graph(2))(2) == 4


def test_the_command_line_and_python_share_it(server, tmp_path):
    by_python, by_command = tmp_path / "python.okg", tmp_path / "command.okg"
    by_python.write_text(graph(1))
    by_command.write_text(graph(2))
    key = opkiln.Client().compile(by_python).key
    assert not server.run("compile", by_command)["cache_hit"]
    server.kill()
    assert server.run("compile", by_python)["key"] == key
    assert server.call("run", by_python, "--check").returncode == 0
    assert opkiln.Client().compile(by_command)(2) == 4


def test_a_purge_empties_it(server, tmp_path):
    opkiln.Client().compile(graph(1))
    server.run("cache", "purge")
    assert not files(tmp_path)
    assert not opkiln.Client().compile(graph(1)).cache_hit


def test_a_miss_looks_at_no_other_entry(tmp_path):
    client = opkiln.Client(local_cache_mib=1)
    client.compile(graph(1))
    uncounted = tmp_path / "home/kernels/uncounted"
    uncounted.write_bytes(bytes(2 << 20))
    client.compile(graph(2))
    assert uncounted.exists()


def test_a_large_folder_from_before_the_total_was_kept_is_trimmed(tmp_path):
    (tmp_path / "home").mkdir(0o700)
    (tmp_path / "home/kernels").mkdir(0o700)
    for i in range(3000):
        (tmp_path / f"home/kernels/{i}").write_bytes(bytes(4096))
    client = opkiln.Client(local_cache_mib=1)
    client.compile(graph(1))
    eventually((tmp_path / "home/kernels.size").exists)
    assert 200 < len(files(tmp_path)) <= 256
    assert client.fetch([graph(1)], offline=True)[0].cache_hit


def test_an_entry_has_the_documented_form(tmp_path):
    (kernel,) = opkiln.Client().fetch([graph(1)])
    header, _, body = files(tmp_path)[0].read_bytes().partition(b"\n")
    assert header.decode() == f"opkiln kernel 1 {hashlib.sha256(body).hexdigest()}"
    line, _, artifact = body.partition(b"\n")
    assert artifact == kernel.artifact
    assert json.loads(line)["inputs"] == [
        {"name": "x", "dtype": "i32", "shape": [], "slot": 0, "assigned": False}
    ]


def test_an_old_entry_is_renewed_if_a_server_answers_and_used_if_not(server, tmp_path):
    opkiln.Client().compile(graph(1))
    (file,) = files(tmp_path)
    old = time.time() - 48 * 3600
    os.utime(file, (old, old))
    server.kill()
    assert opkiln.Client(timeout=1).compile(graph(1))(2) == 3
    assert file.stat().st_mtime == pytest.approx(old, abs=1)
    server.start()
    opkiln.Client().compile(graph(1))
    assert file.stat().st_mtime > old + 3600


def test_processes_may_fill_and_trim_it_at_once(tmp_path):
    script = """if True:
        import random, opkiln
        client = opkiln.Client(local_cache_mib=1 / 32)
        for i in random.choices(range(16), k=60):
            assert client.compile(f"input x: i32; output y = x + {i}")(1) == i + 1
    """
    ranks = [subprocess.Popen([sys.executable, "-Werror", "-c", script]) for _ in range(4)]
    assert [rank.wait() for rank in ranks] == [0] * 4
    assert sum(file.stat().st_size for file in files(tmp_path)) <= 32 << 10


def test_a_folder_that_others_can_write_is_not_trusted(server, tmp_path):
    opkiln.Client().compile(graph(1))
    server.kill()
    (tmp_path / "home").chmod(0o777)
    with pytest.warns(UserWarning, match="other users may write"):
        (result,) = opkiln.Client().fetch([graph(1)], offline=True)
    assert isinstance(result, opkiln.ServerError)


def test_recording_includes_what_the_cache_answers(server, tmp_path):
    opkiln.Client().compile(graph(1))
    opkiln.Client(record=tmp_path / "recorded").compile_all([graph(1), graph(2), graph(1)])
    assert server.run("warm", tmp_path / "recorded") == {"compiled": 0, "cached": 2, "failed": 0}

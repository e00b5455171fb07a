"""A failing disk costs recompiles and an alert, and never a request."""

import fcntl
import os
import random
import resource
import subprocess
from pathlib import Path

import pytest
from servers import eventually, graph, write_graphs, write_tables

import opkiln


class Disk:
    """A small file system, in namespaces of the test's own."""

    def __init__(self, holder, path):
        self._path = path
        self._enter = ["nsenter", "-U", "-m", "--preserve-credentials", "-t", str(holder.pid)]
        self._filler = Path(f"/proc/{holder.pid}/root{path}/filler")
        self.server_program = (*self._enter, "opkiln-server")

    def fill(self, but=0):
        with pytest.raises(OSError, match="No space"):
            self._filler.write_bytes(bytes(32 << 20))
        os.truncate(self._filler, self._filler.stat().st_size - but)

    def clear(self):
        self._filler.unlink()

    def remount(self, mode):
        subprocess.check_call([*self._enter, "mount", "-o", f"remount,bind,{mode}", self._path])


@pytest.fixture
def disk(server):
    path, server.cache = server.cache, server.cache / "cache"
    path.mkdir()
    script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "-Urm", "sh", "-c", script, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("user namespaces are not allowed")
        yield Disk(holder, path)


def await_writable(server, wanted):
    eventually(lambda: server.metric("opkiln_cache_writable") == wanted)


def artifacts(server, numbers):
    return [kernel.artifact for kernel in opkiln.Client(server.address).fetch(map(graph, numbers))]


def assert_serves_and_resumes(server, folder, clear_fault, **restart):
    during = write_graphs(folder / "during", range(10, 20))
    assert server.run("warm", during)["compiled"] == 10
    await_writable(server, 0)
    assert server.run("warm", during, folder / "graphs")["cached"] == 20

    clear_fault()
    await_writable(server, 1)
    after = write_graphs(folder / "after", range(20, 30))
    server.run("warm", after)
    server.stop()
    assert (
        server.start(**restart).run("warm", "--check", folder / "graphs", during, after)["cached"]
        == 30
    )


def test_a_full_disk(server, disk, graphs, tmp_path):
    server.start(program=disk.server_program).run("warm", graphs)
    disk.fill()
    assert_serves_and_resumes(server, tmp_path, disk.clear, program=disk.server_program)


def test_a_disk_too_full_to_open_the_store_still_serves_it(server, disk, tmp_path):
    many = write_graphs(tmp_path / "many", range(400))
    server.start(program=disk.server_program).run("warm", many)
    server.stop()
    disk.fill(but=140 << 10)
    assert server.start(program=disk.server_program).run("warm", "--check", many)["cached"] == 400
    await_writable(server, 0)


def test_a_disk_smaller_than_the_bound_never_fills(server, disk, graphs, tmp_path):
    server.start(program=disk.server_program).run("cache", "pin", "model", graphs)
    disk.fill(but=6 << 20)
    eventually(lambda: server.metric("opkiln_cache_usable_bytes") < 6 << 20)
    server.run("warm", write_tables(tmp_path / "tables", range(500)))
    status = server.run("status")
    assert status["cache_evictions"] > 0
    assert (status["cache_errors"], status["problems"]) == (0, [])
    server.stop()
    assert server.start(program=disk.server_program).run("warm", "--check", graphs)["cached"] == 10


@pytest.mark.parametrize("remedy", ["purge", "a smaller size", "none"])
def test_room_is_made_on_a_disk_without_a_free_byte(server, disk, graphs, tmp_path, remedy):
    server.start(program=disk.server_program).run("cache", "pin", "model", graphs)
    server.run("warm", write_tables(tmp_path / "tables", range(300 if remedy == "none" else 100)))
    before = server.run("status")["cache_bytes"]
    server.stop()
    disk.fill()
    size = "1MiB" if remedy == "a smaller size" else "10GiB"
    server.start("--cache-size", size, program=disk.server_program)
    if remedy == "purge":
        assert server.run("cache", "purge") == {"removed": 100}
    eventually(lambda: 0 < server.run("status")["cache_keys"] < (310 if remedy == "none" else 110))
    server.await_no_problem()
    assert server.run("status")["cache_bytes"] < 0.8 * before
    assert server.run("warm", "--check", graphs)["cached"] == 10
    assert server.compiles == 0


def test_a_folder_that_a_server_on_another_machine_has_open_is_refused(server):
    server.start().stop()
    # Of a server's locks, NFS shows other machines only this one.
    with (server.cache / "rocksdb/LOCK").open("r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        with pytest.raises(AssertionError, match="another server uses"):
            server.start()


def test_a_read_only_disk(server, disk, graphs, tmp_path):
    server.start(program=disk.server_program).run("warm", graphs)
    server.stop()
    disk.remount("ro")
    server.start(program=disk.server_program)
    assert "Read-only" in server.run("status")["cache_problem"]
    assert_serves_and_resumes(
        server, tmp_path, lambda: disk.remount("rw"), program=disk.server_program
    )


def test_writes_that_start_to_fail(server, graphs, tmp_path):
    def limit_files_to(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    server.start().run("warm", graphs)
    limit_files_to(0)
    assert_serves_and_resumes(server, tmp_path, lambda: limit_files_to(resource.RLIM_INFINITY))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("pattern", ["*.sst", "*.log", "MANIFEST-*"])
def test_flipped_bytes_never_reach_a_client(server, pattern, seed):
    good = artifacts(server.start(), range(30))
    server.stop()
    good += artifacts(server.start(), range(30, 40))  # Opening has turned the log into tables.
    server.stop()
    draw = random.Random(seed).randrange
    for file in (server.cache / "rocksdb").glob(pattern):
        data = bytearray(file.read_bytes())
        for _ in range(3):
            data[draw(len(data))] ^= 0xFF
        file.write_bytes(data)

    assert artifacts(server.start(), range(40)) == good
    assert server.compiles > 0
    eventually(
        lambda: (
            server.metric("opkiln_cache_corruptions_total") > 0
            or server.metric("opkiln_cache_writable") == 0
        )
    )
    server.call("cache", "verify")
    assert artifacts(server, range(40)) == good
    found = server.run("cache", "verify")
    assert (found["damaged"], found["repaired"]) == (0, False)


def test_a_store_that_does_not_open_is_left_alone(server, graphs):
    def contents():
        return {path: path.read_bytes() for path in (server.cache / "rocksdb").iterdir()}

    server.start().run("warm", graphs)
    server.stop()
    server.start().stop()  # A repair starts from the tables, which opening makes.
    (server.cache / "rocksdb/CURRENT").write_text("no manifest")
    before = contents()
    assert server.start().run("warm", graphs)["compiled"] == 10
    assert server.run("warm", graphs)["cached"] == 10
    await_writable(server, 0)
    assert contents() == before

    assert "was damaged" in server.call("cache", "verify").stderr
    await_writable(server, 1)
    server.stop()
    assert server.start().run("warm", "--check", graphs)["cached"] == 10

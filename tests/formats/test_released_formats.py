"""What a release has stored still opens. tests/fixtures/v1 holds the files of version 1."""

import pickle
import platform
import shutil
from pathlib import Path

import numpy as np
import pytest
from clusters import Valkey
from servers import eventually, free_address

import opkiln

V1 = Path(__file__).parents[1] / "fixtures/v1"
TARGET = "x86-64-v3"
PINNED = [{"label": "model", "requests": 1, "missing": 0}]

runs_their_code = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is x86-64 code")


def assert_scales(kernel):
    x, gain = np.arange(12, dtype=np.float32).reshape(3, 4), np.float32([1, 2, 3, 4])
    np.testing.assert_array_equal(kernel(x, gain), x @ gain)


@runs_their_code
def test_a_pickled_kernel():
    assert_scales(pickle.loads((V1 / "scale.pickle").read_bytes()))


@runs_their_code
def test_a_bundle_without_a_server(monkeypatch):
    monkeypatch.setenv("OPKILN_BUNDLE", str(V1 / "scale.bundle"))
    assert_scales(opkiln.Client(free_address()).compile(V1 / "scale.okg", target=TARGET))


@runs_their_code
def test_a_node_local_entry_serves_until_a_server_answers(server, tmp_path):
    (tmp_path / "home").mkdir(0o700)
    shutil.copytree(V1 / "kernels", tmp_path / "home/kernels").chmod(0o700)
    client = opkiln.Client(server.address, timeout=2, local_cache_mib=1)
    stored = client.compile(V1 / "scale.okg", target=TARGET)
    assert_scales(stored)
    server.start()
    client = opkiln.Client(server.address, local_cache_mib=1)
    assert client.compile(V1 / "scale.okg", target=TARGET).key != stored.key


def test_an_imported_bundle_has_the_recorded_request(server):
    server.start().run("bundle", "import", V1 / "scale.bundle")
    assert server.call("warm", "--check", V1 / "recorded", "--target", TARGET).returncode == 0


@pytest.fixture
def old_valkey(secret):
    """It holds a purge, and then a pinned set."""
    valkey = Valkey().start("--dir", V1, "--dbfilename", "valkey.rdb")
    yield valkey
    valkey.kill()


def test_a_store_keeps_its_kernels_and_pins_and_applies_no_purge_twice(server, old_valkey):
    shutil.copytree(V1 / "store", server.cache)
    server.start("--queue", old_valkey.url, "--workers", "1")
    eventually(lambda: server.run("cache", "stats")["pins"] == PINNED)
    server.run("cache", "verify")
    stats = server.run("cache", "stats")
    assert (stats["corruptions"], stats["problem"]) == (0, "")
    assert stats["keys"] > 2  # The stored ones, and this compiler's.


def test_a_new_server_learns_the_pins_that_valkey_holds(server, old_valkey):
    server.start("--queue", old_valkey.url, "--workers", "1")
    eventually(lambda: server.run("cache", "stats")["pins"] == PINNED)

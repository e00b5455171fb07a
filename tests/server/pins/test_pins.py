"""--cache-size, and pinned sets."""

import shutil
import subprocess

import pytest
from servers import eventually, free_address, write_graphs, write_tables

MIB = 1 << 20


def disk_use(folder):
    # A file may go between being listed and being measured, which du reports as a failure.
    listing = subprocess.run(["du", "-s", "-B1", folder], capture_output=True, text=True)
    return int(listing.stdout.split()[0])


def test_ten_times_the_bound_leaves_the_folder_near_it_and_the_pins_whole(server, graphs, tmp_path):
    server.start("--cache-size", "2MiB")
    server.run("cache", "pin", "model", graphs)
    favourite = write_tables(tmp_path / "favourite", [10**6])
    for part in range(40):
        server.run(
            "warm", favourite, write_tables(tmp_path / str(part), range(32 * part, 32 * part + 32))
        )
        assert disk_use(server.cache) <= 1.25 * 2 * MIB
    assert server.compiles == 10 + 1 + 40 * 32
    server.stop()

    server.start("--cache-size", "2MiB")
    assert server.run("warm", "--check", graphs, favourite, tmp_path / "39")["cached"] == 43
    assert server.call("warm", "--check", tmp_path / "0").stderr.count("missing for") == 32
    assert server.compiles == 0


def test_purge_keeps_only_what_is_pinned(server, graphs, tmp_path):
    server.start()
    server.run("cache", "pin", "model", graphs, "--target", "x86-64-v3,sm_90")
    server.run("warm", write_graphs(tmp_path / "others", range(10, 15)))
    assert server.run("cache", "purge") == {"removed": 5}
    assert server.run("warm", "--check", graphs, "--target", "x86-64-v3,sm_90")["cached"] == 20
    assert server.call("warm", "--check", tmp_path / "others").returncode == 1

    assert server.call("cache", "unpin", "model").returncode == 0
    assert "nothing is pinned as model" in server.call("cache", "unpin", "model").stderr
    assert server.run("cache", "purge") == {"removed": 20}


def test_an_upgraded_server_rebuilds_its_pins(server, graphs, next_release):
    server.start().run("cache", "pin", "model", graphs)
    server.stop()
    server.start(program=next_release)
    whole = [{"label": "model", "requests": 10, "missing": 0}]
    eventually(lambda: server.run("cache", "stats")["pins"] == whole)
    assert server.compiles == 10
    assert server.run("warm", "--check", graphs)["cached"] == 10


def test_the_log_says_why_pins_are_missing(server, graphs, next_release, secret):
    server.start().run("cache", "pin", "model", graphs)
    server.stop()
    server.start("--workers=0", f"--queue=valkey://{free_address()}", program=next_release)
    eventually(lambda: "no workers of its own" in server.log.read_text())
    assert server.run("status")["pinned_missing"] == 10


def test_a_file_that_is_cut_short_is_written_again(server, graphs):
    server.start().run("cache", "pin", "model", graphs)
    [file] = (server.cache / "pins").iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    eventually(lambda: server.metric("opkiln_cache_corruptions_total") == 1)
    assert file.read_bytes() == whole
    assert "cut short" in server.log.read_text()


def test_a_file_that_was_cut_short_before_the_start_is_reported(server, graphs):
    server.start().run("cache", "pin", "model", graphs)
    server.stop()
    [file] = (server.cache / "pins").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    server.start().await_problem("pins", "cut short; pin or unpin model")
    verified = server.call("cache", "verify")
    assert verified.returncode == 1
    assert "model" in verified.stdout

    server.run("cache", "pin", "model", graphs)
    server.await_no_problem()
    assert server.run("cache", "verify")["damaged_pins"] == []


def test_a_removed_folder_comes_back_with_its_pins(server, graphs):
    server.start().run("cache", "pin", "model", graphs)
    shutil.rmtree(server.cache.rename(server.cache.with_name("removed")))
    eventually(lambda: server.metric("opkiln_cache_removals_total") == 1)
    eventually(lambda: list(server.cache.glob("pins/*.pin")))
    assert "files were removed" in server.log.read_text()
    server.stop()
    assert server.start().run("warm", "--check", graphs)["cached"] == 10
    assert server.run("cache", "stats")["pins"][0]["requests"] == 10


@pytest.mark.parametrize("label", ["../../up", "a b/ü", '"; {x} %s'])
def test_a_label_is_plain_text(server, graphs, label):
    server.start().run("cache", "pin", label, graphs)
    server.stop()
    assert [pin["label"] for pin in server.start().run("cache", "stats")["pins"]] == [label]
    assert len(list((server.cache / "pins").iterdir())) == 1


def test_a_failed_pin_leaves_the_set_as_it_was(server, graphs, tmp_path):
    server.start("--cache-size", "1MiB").run("cache", "pin", "model", graphs)
    large = write_tables(tmp_path / "large", range(11))
    assert "half of --cache-size" in server.call("cache", "pin", "model", large).stderr
    (graphs / "bad.okg").write_text("output y = nothing")
    assert "bad.okg" in server.call("cache", "pin", "model", graphs).stderr
    assert server.run("cache", "stats")["pins"][0]["requests"] == 10

"""Servers that add cubins, with NVIDIA's real ptxas."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from artifacts import sections
from servers import graph

import opkiln

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.okg"))
EM_CUDA = 190


def fetch(server, target):
    return opkiln.Client(server.address).fetch([graph(0)], target=target)[0]


def test_a_cubin_is_added_beside_the_ptx_and_changes_only_gpu_keys(new_server):
    plain = new_server().start()
    first, second = (new_server().start("--ptxas", "ptxas") for _ in range(2))
    banner = subprocess.check_output(["ptxas", "--version"], text=True)
    assert f"V{first.run('status')['assembler']}\n" in banner
    assert plain.run("status")["assembler"] == ""

    assembled, bare = fetch(first, "sm_90"), fetch(plain, "sm_90")
    assert assembled.key != bare.key
    assert assembled.artifact == fetch(second, "sm_90").artifact
    parts = sections(assembled.artifact)
    assert struct.unpack_from("<4s14xH", parts.pop("cubn"), 4) == (b"\x7fELF", EM_CUDA)
    assert parts == sections(bare.artifact)
    assert fetch(first, "x86-64-v3") == fetch(plain, "x86-64-v3")


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_every_example_assembles_without_spills(server, target):
    server.start("--ptxas", "ptxas")
    assert EXAMPLES
    for example in EXAMPLES:
        explained = server.call("explain", example, "--target", target)
        spills = re.findall(r"(\d+) bytes (?:spill|stack)", explained.stdout)
        assert set(spills) == {"0"}, (example.name, explained.stderr)


@pytest.mark.parametrize(
    ("program", "reason"), [("no-such-ptxas", "cannot run"), ("true", "is not NVIDIA's ptxas")]
)
def test_a_wrong_assembler_stops_the_server_at_once(tmp_path, program, reason):
    command = ["opkiln-server", "--cache-dir", tmp_path, "--ptxas", program]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert reason in done.stderr


def test_nothing_is_cached_from_an_assembler_that_has_changed_or_fails(server, tmp_path):
    wrapper, real = tmp_path / "ptxas", shutil.which("ptxas")

    def install(script):
        wrapper.write_text(f"#!/bin/sh\n{script}\n")
        wrapper.chmod(0o755)

    install(f'exec {real} "$@"')
    server.start("--ptxas", wrapper)
    install(f"{real} --version | sed 's/, V.*/, V99.0.1/'")
    assert "the worker's is now 99.0.1" in str(fetch(server, "sm_80"))
    install(f'[ "$1" = --version ] && exec {real} "$1"; echo "out of registers" >&2; exit 255')
    assert "out of registers" in str(fetch(server, "sm_80"))
    install(f'exec {real} "$@"')
    assert not fetch(server, "sm_80").cache_hit

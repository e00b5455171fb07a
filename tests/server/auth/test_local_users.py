"""Without credentials, who on the server's machine may administer it. Needs root, to be others."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from servers import Server, free_address, write_graphs

ROOT, OWNER, STRANGER = 0, 61001, 61002


@pytest.fixture
def folder():
    """All users may write to it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o1777)
        write_graphs(Path(name, "graphs"), range(2))
        yield Path(name)


def as_user(uid, folder, program):
    identity = [f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    # The programs and their libraries may be in root's home.
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", *identity, *reading, "env", f"OPKILN_HOME={folder / str(uid)}", program]


@pytest.fixture(autouse=True)
def other_users(folder):
    if subprocess.run(as_user(STRANGER, folder, "true"), check=False).returncode != 0:
        pytest.skip("this process may not act as another user")


def address_for(transport, folder):
    if transport == "unix":
        return f"unix:{folder}/socket"
    if transport == "ipv4":
        return free_address()
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("no IPv6 here")
    return free_address().replace("127.0.0.1", "[::1]")


@pytest.fixture(params=["ipv4", "ipv6", "unix"])
def owned_server(request, folder):
    server = Server(folder / "cache", address_for(request.param, folder))
    umask = os.umask(0)  # So that others may connect to a Unix socket.
    try:
        server.start(program=as_user(OWNER, folder, "opkiln-server"))
    finally:
        os.umask(umask)
    yield server
    server.kill()


def test_others_compile_but_only_the_owner_and_root_administer(owned_server, folder):
    def call(uid, *arguments):
        command = [*as_user(uid, folder, "opkiln"), *arguments, "--server", owned_server.address]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    exported = call(STRANGER, "bundle", "export", "graphs", "-o", "kernels")
    assert exported.returncode == 0, exported.stderr
    commands = {
        "pin": ["cache", "pin", "model", "graphs"],
        "unpin": ["cache", "unpin", "model"],
        "verify": ["cache", "verify"],
        "purge": ["cache", "purge"],
        "import": ["bundle", "import", "kernels"],
    }
    for command in commands.values():
        assert "needs an administrator" in call(STRANGER, *command).stderr
    assert owned_server.run("cache", "stats")["artifacts"] == 2
    for uid in (OWNER, ROOT):
        for command in commands.values():
            done = call(uid, *command)
            assert done.returncode == 0, done.stderr

    lines = map(json.loads, owned_server.log.read_text().splitlines())
    actions = [line for line in lines if line["message"] == "administrative action"]
    refused = [line for line in actions if line["code"] != "OK"]
    assert [line["action"] for line in refused] == list(commands)
    caller = "another user" if owned_server.address.startswith("unix") else f"uid {STRANGER}"
    assert {line["user"] for line in refused} == {caller}
    done = [line for line in actions if line not in refused]
    assert [line["action"] for line in done] == 2 * [*commands, "import"]  # Of two kernels.
    assert (done[0]["subject"], done[0]["user"].split()[1]) == ("model", str(OWNER))
    assert owned_server.cache.stat().st_mode & 0o077 == 0

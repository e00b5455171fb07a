"""For tests that use the programs as an operator would. tests/python overrides some of these."""

import os
import subprocess

import pytest
from servers import Server, install, write_graphs


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("OPKILN_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPKILN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OPKILN_LOCAL_CACHE_MIB", "0")


@pytest.fixture
def new_server(tmp_path):
    """Makes servers that are not started yet, each with an empty cache."""
    servers = []

    def make():
        servers.append(Server(tmp_path / f"cache{len(servers)}"))
        return servers[-1]

    yield make
    for server in servers:
        server.kill()


@pytest.fixture
def server(new_server):
    return new_server()


@pytest.fixture
def graphs(tmp_path):
    return write_graphs(tmp_path / "graphs", range(10))


@pytest.fixture(scope="session")
def next_release(tmp_path_factory):
    """The command of a server whose compiler has another fingerprint."""
    return (install(tmp_path_factory.mktemp("release"), another_build=True) / "opkiln-server",)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder of NAME.pem and NAME.key. The authority `ca` has signed all but `stranger`."""
    folder = tmp_path_factory.mktemp("keys")

    def certificate(name, *flags):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run(
            [*command.split(), *files, *flags], cwd=folder, check=True, capture_output=True
        )

    certificate("ca")
    certificate("stranger")
    for name in ("server", "job", "root"):
        certificate(
            name, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"
        )
    return folder


@pytest.fixture
def secret(isolated, monkeypatch, tmp_path):
    """The file of a queue's secret, which the environment names."""
    path = tmp_path / "secret"
    path.write_text("the cluster's own secret\n")
    monkeypatch.setenv("OPKILN_QUEUE_SECRET_FILE", str(path))
    return path


@pytest.fixture
def unshare():
    """The start of a command that may mount, in namespaces of its own."""
    command = ["unshare", "-Urm"]
    if subprocess.call([*command, "true"]) != 0:
        pytest.skip("user namespaces are not allowed")
    return command


@pytest.fixture
def own():
    """Kills what it is given when the test ends."""
    things = []
    yield lambda thing: things.append(thing) or thing
    for thing in things:
        thing.kill()

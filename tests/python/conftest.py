import os
import sys

import pytest
from servers import Server


def pytest_addoption(parser):
    parser.addoption(
        "--all-samples", action="store_true", help="every OpInfo sample in every dtype"
    )
    parser.addoption("--programs", type=int, default=100, help="how many random programs to run")
    parser.addoption("--first-program", type=int, default=0, help="the first one's seed")


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server") / "cache").start()
    yield server
    server.kill()


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, shared_server):
    """An empty home, strict mode, and nothing left from another test's compiles."""
    for name in [name for name in os.environ if name.startswith("OPKILN_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPKILN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OPKILN_SERVER", shared_server.address)
    monkeypatch.setenv("OPKILN_STRICT", "1")
    if "opkiln.torch" in sys.modules:
        sys.modules["opkiln.torch"].clear_report()
        sys.modules["torch"].compiler.reset()
        sys.modules["torch"].manual_seed(0)


@pytest.fixture
def idle_server(monkeypatch, tmp_path):
    """The test's own server, with an empty cache. Clients know its address; it is not started."""
    server = Server(tmp_path / "server cache")
    monkeypatch.setenv("OPKILN_SERVER", server.address)
    yield server
    server.kill()


@pytest.fixture
def server(idle_server):
    return idle_server.start()

"""How a client finds its server: lists, names, IPv6 and proxies. All on loopback."""

import socket
import subprocess
import sys

import pytest
from servers import Server, eventually, free_address, graph
from servers import opkiln as cli

import opkiln


def port_of(address):
    return address.rpartition(":")[2]


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6")


def test_a_list_of_servers_skips_those_that_are_away(server, graphs):
    servers = f"{free_address()}, localhost:{port_of(server.start().address)}"
    cli("warm", graphs, "--server", servers)
    opkiln.Client(servers).compile(graph(99))
    assert server.compiles == 11


@needs_ipv6
def test_calls_and_metrics_over_ipv6(server, graphs):
    server.address = f"[::1]:{port_of(server.address)}"
    server.metrics_address = f"[::1]:{port_of(server.metrics_address)}"
    cli("warm", graphs, "--server", f"{free_address()},{server.start().address}")
    assert server.metric("opkiln_compiles_total") == 10
    assert server.is_ready()


@pytest.mark.parametrize("form", ["{}", "{},absent.test:7433"])
@pytest.mark.parametrize("moved_to", ["127.0.0.3", pytest.param("::1", marks=needs_ipv6)])
def test_a_name_is_resolved_again_after_a_failure(tmp_path, own, unshare, form, moved_to):
    port = port_of(free_address())
    old = own(Server(tmp_path / "old", f"127.0.0.2:{port}")).start()
    host = "[::1]" if ":" in moved_to else moved_to
    new = own(Server(tmp_path / "new", f"{host}:{port}")).start()
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.2 kiln.test\n")
    job = (
        f"import opkiln\nclient = opkiln.Client({form.format(f'kiln.test:{port}')!r})\n"
        f"client.compile({graph(0)!r})\ninput()\nclient.compile({graph(1)!r})"
    )
    # With the system's resolver and only that file, no name leaves the machine.
    (tmp_path / "nsswitch").write_text("hosts: files\n")
    script = (
        'mount --bind "$0/hosts" /etc/hosts && mount --bind "$0/nsswitch" /etc/nsswitch.conf && '
        'GRPC_DNS_RESOLVER=native exec "$@"'
    )
    command = [*unshare, "sh", "-c", script, tmp_path, sys.executable, "-c", job]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as client:
        eventually(lambda: old.run("status")["misses"] == 1)
        hosts.write_text(f"{moved_to} kiln.test\n")
        old.stop()
        client.communicate(b"\n")
    assert (client.returncode, new.compiles) == (0, 1)


@pytest.fixture
def proxy(monkeypatch):
    """The environment names it, and it refuses connections."""
    address = free_address()
    for name in ("grpc_proxy", "https_proxy", "no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"http://me:sesame@{address}")
    return address


@pytest.mark.parametrize(
    "form", ["127.0.0.1:{0}", "dns:///localhost:{0}", "localhost:{0},[::1]:{0}"]
)
def test_loopback_goes_past_a_proxy(server, proxy, form):
    cli("status", "--server", form.format(port_of(server.start().address)))


def test_an_error_names_the_proxy_without_its_password(proxy):
    error = cli("status", "--server", "kiln.test:7433", "--timeout=1", check=False).stderr
    assert f"through the proxy {proxy} of $http_proxy" in error
    assert "sesame" not in error

"""Servers and workers that a real Valkey joins."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clusters import Proxy, Valkey, Worker
from servers import eventually, free_address, graph, write_graphs

import opkiln

pytestmark = pytest.mark.usefixtures("secret")


@pytest.fixture
def valkey(own):
    return own(Valkey()).start()


@pytest.fixture
def prefix():
    fingerprint = subprocess.check_output(["opkiln-server", "--fingerprint"], text=True)
    return f"opkiln:1:{fingerprint.strip()}:"


@pytest.fixture
def join(new_server, valkey):
    def start(workers=0, url=valkey.url, server=None, **how):
        return (server or new_server()).start("--queue", url, "--workers", str(workers), **how)

    return start


def await_workers(count, *servers):
    for server in servers:
        eventually(lambda server=server: server.run("status")["queue_workers"] == count)


def await_stored(server, folder):
    eventually(lambda: server.call("warm", "--check", folder).returncode == 0)


def artifacts(address, numbers):
    kernels = opkiln.Client(address, timeout=120).fetch(map(graph, numbers))
    assert [kernel for kernel in kernels if isinstance(kernel, Exception)] == []
    return [kernel.artifact for kernel in kernels]


def test_jobs_reach_only_workers_with_the_servers_assembler(own, valkey, join, new_server):
    plain = join()
    assembling = new_server().start("--queue", valkey.url, "--workers", "0", "--ptxas", "ptxas")

    def fetch(server):
        return opkiln.Client(server.address).fetch([graph(0)], target="sm_90")[0]

    own(Worker(valkey.url))
    await_workers(1, plain)
    assert "--ptxas version" in str(fetch(assembling))
    own(Worker(valkey.url, "--ptxas", "ptxas"))
    await_workers(1, assembling)
    assert b"cubn" in fetch(assembling).artifact
    assert b"cubn" not in fetch(plain).artifact
    assert plain.run("status")["queue_workers"] == 1


def test_256_clients_at_three_servers_cause_one_compile_of_each_kernel(
    own, valkey, join, new_server, tmp_path
):
    folder = write_graphs(tmp_path / "graphs", range(200))
    servers = [join(), join(), join()]
    for _ in range(3):
        own(Worker(valkey.url))
    await_workers(3, *servers)
    export = ["opkiln", "bundle", "export", folder, "--server"]
    clients = [
        subprocess.Popen(
            [*export, servers[i % 3].address, "-o", tmp_path / f"{i}.bundle"],
            stdout=subprocess.DEVNULL,
        )
        for i in range(256)
    ]
    assert [client.wait() for client in clients] == [0] * 256
    assert sum(server.compiles for server in servers) == 200

    new_server().start().run("bundle", "export", folder, "-o", tmp_path / "alone")
    alone = (tmp_path / "alone").read_bytes()
    assert all((tmp_path / f"{i}.bundle").read_bytes() == alone for i in range(256))


def test_every_replica_gets_every_kernel_and_the_streams_of_jobs_end_empty(
    own, valkey, join, graphs, prefix
):
    first, second = join(), join()
    own(Worker(valkey.url))
    await_workers(1, first)
    first.run("warm", graphs)
    late = join()
    for replica in (second, late):
        await_stored(replica, graphs)
        assert replica.compiles == 0
    assert valkey.call("XLEN", prefix + "warm_up") == "0"
    assert "== codegen" in first.call("explain", graphs / "000000.okg").stdout


def test_a_dead_workers_job_is_reclaimed_and_urgent_jobs_go_first(
    own, valkey, join, graphs, prefix
):
    server = join()
    doomed = own(Worker(valkey.url))
    await_workers(1, server)
    os.kill(doomed.compiler_pid(), signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        warmed = pool.submit(server.run, "warm", graphs)
        eventually(lambda: valkey.call("XPENDING", prefix + "warm_up", "workers").startswith("1"))
        urgent = pool.submit(artifacts, server.address, [77])
        eventually(lambda: valkey.call("XLEN", prefix + "waiting") == "1")
        own(Worker(valkey.url))
        urgent.result()
        doomed.kill()
        assert warmed.result()["compiled"] == 10
    assert server.compiles == 11
    first = (
        "return redis.call('XRANGE', KEYS[2], '-', '+', 'COUNT', 1)[1][2][2]:find(ARGV[1], 1, true)"
    )
    (graphs / "urgent.okg").write_text(graph(77))
    assert valkey.call(
        "EVAL", first, "1", prefix + "results", server.run("compile", graphs / "urgent.okg")["key"]
    )


def test_a_job_that_has_lost_three_workers_fails(own, valkey, join, graphs, prefix):
    server = join()
    doomed = own(Worker(valkey.url))
    await_workers(1, server)
    os.kill(doomed.compiler_pid(), signal.SIGSTOP)
    group = (prefix + "waiting", "workers")
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(server.call, "compile", graphs / "000000.okg")
        _, job, *_ = eventually(lambda: valkey.call("XPENDING", *group).partition("\n")[2].split())
        valkey.call("XCLAIM", *group, "third", "0", job, "RETRYCOUNT", "3", "JUSTID")
        own(Worker(valkey.url))
        await_workers(2, server)
        doomed.kill()
        assert "3 workers were lost" in asked.result().stderr


def test_the_oldest_results_go_when_the_stream_is_full(own, valkey, join, graphs, prefix, tmp_path):
    server = join()
    own(Worker(valkey.url))
    await_workers(1, server)
    server.run("warm", graphs)
    valkey.call("SET", prefix + "result_bytes", str(256 << 20))
    server.run("warm", write_graphs(tmp_path / "later", range(10, 15)))
    assert int(valkey.call("XLEN", prefix + "results")) < 12
    assert int(valkey.call("GET", prefix + "result_bytes")) <= 256 << 20

    late = join()
    await_stored(late, tmp_path / "later")
    assert late.run("warm", graphs)["compiled"] >= 4


def test_faults_under_load_fail_no_request(own, valkey, join, new_server):
    proxy = own(Proxy(valkey))
    servers = [join(1), join(1), join(1, proxy.url)]
    workers = [own(Worker(valkey.url)) for _ in range(3)]
    await_workers(3, *servers)
    everyone = ",".join(server.address for server in servers)
    reference = new_server().start()

    def restart_valkey():
        valkey.kill()
        valkey.start()

    def cut():
        proxy.is_cut = True

    def heal():
        proxy.is_cut = False

    def compiles():
        return sum(server.metric("opkiln_compiles_total") for server in servers[1:])

    for step, fault in enumerate((workers[0].kill, servers[0].kill, restart_valkey, cut, heal)):
        numbers = range(300 * step, 300 * step + 300)
        before = compiles()
        with ThreadPoolExecutor() as pool:
            replies = [
                pool.submit(artifacts, address, numbers)
                for address in (everyone, everyone, servers[1].address, servers[2].address)
            ]
            eventually(lambda before=before: compiles() > before)
            fault()
            right = artifacts(reference.address, numbers)
            assert all(reply.result() == right for reply in replies), fault
    await_workers(2, *servers[1:])


def test_without_the_queue_a_server_compiles_for_itself_or_says_why_not(own, valkey, join, graphs):
    able, bare = join(1), join()
    assert able.run("warm", graphs)["compiled"] == 10
    ask = ("compile", graphs / "000000.okg")
    assert "no worker of the queue has this server's fingerprint" in bare.call(*ask).stderr

    valkey.kill()
    eventually(lambda: "the queue at" in bare.call(*ask).stderr)
    assert artifacts(able.address, [99])
    valkey.start()
    own(Worker(valkey.url))
    await_workers(1, bare)
    assert bare.run("warm", graphs)["compiled"] == 10


def test_releases_never_mix(own, valkey, join, graphs, next_release):
    old, new = join(), join(program=next_release)
    own(Worker(valkey.url))
    await_workers(1, old)
    old.run("cache", "pin", "model", graphs)
    eventually(lambda: "cannot rebuild" in new.log.read_text())
    assert new.run("status")["queue_workers"] == 0
    own(Worker(valkey.url, program=(next_release[0].with_name("opkiln-worker"),)))
    await_stored(new, graphs)
    assert (old.compiles, new.compiles) == (10, 10)


def test_pins_and_purges_reach_every_replica(own, valkey, join, graphs, tmp_path):
    def labels(server):
        return [pin["label"] for pin in server.run("cache", "stats")["pins"]]

    first, absent = join(), join()
    own(Worker(valkey.url))
    await_workers(1, first)
    others = write_graphs(tmp_path / "others", range(10, 15))
    first.run("warm", others)
    first.run("cache", "pin", "old", graphs)
    eventually(lambda: labels(absent) == ["old"])
    await_stored(absent, others)

    absent.stop()
    first.run("cache", "pin", "new", graphs)
    first.call("cache", "unpin", "old")
    first.run("cache", "purge")
    valkey.kill()
    valkey.start()
    join(server=absent)
    eventually(lambda: labels(absent) == ["new"])
    eventually(lambda: absent.call("warm", "--check", others).stderr.count("missing for") == 5)
    await_stored(absent, graphs)
    assert labels(first) == ["new"]


def test_a_worker_with_another_secret_takes_no_job(own, valkey, join, graphs, secret):
    server = join()
    ours = secret.read_text()
    secret.write_text("a secret that is not ours")
    own(Worker(valkey.url))
    server.await_problem("secret", "1 of the queue's workers")
    assert not server.is_ready()
    refusal = server.call("compile", graphs / "000000.okg").stderr
    assert "another OPKILN_QUEUE_SECRET_FILE" in refusal

    secret.write_text(ours)
    own(Worker(valkey.url))
    await_workers(1, server)
    assert server.run("warm", graphs)["compiled"] == 10
    assert server.metric("opkiln_cluster_forgeries_total") == 0


def test_a_result_with_a_wrong_signature_is_not_stored(own, valkey, prefix, join):
    first = join()
    own(Worker(valkey.url))
    await_workers(1, first)
    artifacts(first.address, [0])
    valkey.call("RENAME", f"{prefix}results", "kept")  # Or a new server would read it.
    newcomer = join()

    def publish_again(flipped_bits):
        """The first byte is part of the signature."""
        script = """
            local result = redis.call('XRANGE', KEYS[2], '-', '+')[1][2][2]
            local start = string.char(bit.bxor(result:byte(1), ARGV[1]))
            return redis.call('XADD', KEYS[1], '*', 'result', start .. result:sub(2))"""
        valkey.call("EVAL", script, "2", f"{prefix}results", "kept", str(flipped_bits))

    publish_again(1)
    eventually(lambda: newcomer.metric("opkiln_cluster_forgeries_total") > 0)
    assert newcomer.run("status")["cache_keys"] == 0
    publish_again(0)
    eventually(lambda: newcomer.run("status")["cache_keys"] == 1)


def test_two_secrets_can_share_a_queue_while_one_replaces_the_other(
    own, valkey, join, graphs, secret
):
    servers = []
    for text in ("the secret of last year", "the secret of this year"):
        secret.write_text(text)
        servers.append(join())
        own(Worker(valkey.url))
        await_workers(1, servers[-1])
    for server in servers:
        assert server.run("warm", graphs)["compiled"] == 10


@pytest.mark.parametrize(
    ("fault", "repair", "cause"),
    [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "maxmemory"),
        ("REPLICAOF 127.0.0.1 {unused}", "REPLICAOF NO ONE", "read only replica"),
        ("ACL SETUSER default -time", "ACL SETUSER default +time", "TIME"),
        ("ACL SETUSER default -xack", "ACL SETUSER default +xack", "XACK"),
    ],
)
def test_a_valkey_that_answers_but_cannot_be_used(own, valkey, join, graphs, fault, repair, cause):
    able, bare = join(1), join()
    own(Worker(valkey.url))
    await_workers(1, able, bare)
    valkey.call(*fault.format(unused=free_address().split(":")[1]).split())
    for server in (able, bare):
        server.await_problem("queue", cause)
    assert (able.is_ready(), bare.is_ready()) == (True, False)
    assert artifacts(able.address, [99])

    valkey.call(*repair.split())
    bare.await_no_problem()
    eventually(bare.is_ready)
    assert bare.run("warm", graphs)["compiled"] == 10


def test_the_documented_acl_is_enough(own, valkey, join, graphs, monkeypatch, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/cluster.md").read_text()
    [rule] = re.findall(r"ACL SETUSER opkiln.*?\n\n", manual, re.DOTALL)
    assert valkey.call(*rule.split()) == "OK"
    (tmp_path / "password").write_text("PASSWORD")
    monkeypatch.setenv("OPKILN_QUEUE_PASSWORD_FILE", str(tmp_path / "password"))
    url = f"valkey://opkiln@{valkey.address}/1"
    first, second = join(url=url), join(url=url)
    own(Worker(url))
    await_workers(1, first)
    first.run("cache", "pin", "model", graphs)
    first.run("cache", "purge")
    eventually(lambda: second.run("cache", "stats")["pins"])
    assert valkey.call("ACL", "LOG") == ""


def test_a_pin_file_that_was_cut_short_comes_back_from_the_cluster(valkey, join, graphs):
    server = join(1)
    server.run("cache", "pin", "model", graphs)
    eventually(lambda: valkey.call("HLEN", "opkiln:1:notices") == "1")
    server.stop()
    [file] = (server.cache / "pins").iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    join(1, server=server).await_no_problem()
    assert file.read_bytes() == whole


def test_tls_and_a_password(own, new_server, certificates, graphs, monkeypatch, tmp_path):
    valkey = own(Valkey())
    files = {"cert": "server.pem", "key": "server.key", "ca-cert": "ca.pem"}
    flags = [
        word for kind, name in files.items() for word in (f"--tls-{kind}-file", certificates / name)
    ]
    valkey.start("--port", "0", "--tls-port", valkey.port, "--requirepass", "sesame", *flags)
    (tmp_path / "password").write_text("sesame\r\n")
    monkeypatch.setenv("OPKILN_QUEUE_PASSWORD_FILE", str(tmp_path / "password"))
    for name, file in {"CA": "ca.pem", "CERT": "job.pem", "KEY": "job.key"}.items():
        monkeypatch.setenv(f"OPKILN_QUEUE_TLS_{name}", str(certificates / file))

    server = new_server().start("--queue", f"valkeys://{valkey.address}/2", "--workers", "0")
    own(Worker(f"valkeys://{valkey.address}/2"))
    await_workers(1, server)
    assert server.run("warm", graphs)["compiled"] == 10

    misnamed = new_server().start("--queue", f"valkeys://localhost:{valkey.port}/2")
    eventually(lambda: "certificate verify failed" in misnamed.log.read_text())

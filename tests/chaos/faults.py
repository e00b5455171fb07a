"""A cluster on loopback, and what can go wrong with it.

A fault is a generator. It breaks something and yields a probe that the metrics show it. It then
makes the repair, and yields a probe that the metrics are well again.
"""

import os
import shutil
import signal
import subprocess
import threading

from clusters import Valkey, Worker
from servers import Server, free_address, install, nested_graph, point, write_graphs

import opkiln

WORKERS = 2
TOKEN = "chaos-0123456789abcdef"


class Cluster:
    """Each server has a disk of its own, far smaller than its --cache-size."""

    def __init__(self, folder):
        self.folder = folder
        self.secret = folder / "secret"
        self.secret.write_text("the cluster's own secret")
        (folder / "token").write_text(TOKEN)
        os.environ["OPKILN_QUEUE_SECRET_FILE"] = str(self.secret)
        os.environ["OPKILN_TOKEN_FILE"] = str(folder / "token")
        self.next_worker = install(folder / "next", another_build=True) / "opkiln-worker"
        self.valkey = Valkey()
        self.servers = [Server(folder / name / "disk/cache") for name in "abc"]
        self.address = ",".join(server.address for server in self.servers)
        self.workers = []

    def start(self):
        self.valkey.start()
        self.workers += [Worker(self.valkey.url) for _ in range(WORKERS)]
        for server in self.servers:
            disk = server.cache.parent
            disk.mkdir(parents=True)
            subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk])
            server.log = disk.with_name("log")
            server.tokens = disk.with_name("tokens")
            server.tokens.write_text(f"admin chaos {TOKEN}")
            server.worker_program = point(disk.with_name("worker"), shutil.which("opkiln-worker"))
            self.start_server(server)
        self.servers[0].run(
            "cache", "pin", "model", write_graphs(self.folder / "pinned", range(20))
        )

    def start_server(self, server):
        files = ("--token-file", server.tokens, "--worker-program", server.worker_program)
        server.start("--queue", self.valkey.url, "--workers", "1", *files)

    def stop(self):
        for process in (*self.servers, *self.workers, self.valkey):
            process.kill()
        for server in self.servers:
            subprocess.call(["umount", "--lazy", server.cache.parent])


def is_up(server):
    try:
        return server.metric("opkiln_ready") == 1
    except OSError:
        return False


def has_problem(server, kind):
    return server.metric(f'opkiln_problem{{kind="{kind}"}}') == 1


def has_all_workers(server):
    return server.metric("opkiln_cluster_workers") == WORKERS


def has_its_pins(server):
    stored = server.metric('opkiln_pinned_requests{state="stored"}')
    return stored == 20 and not has_problem(server, "pins") and not has_problem(server, "cache")


def killed_worker(cluster, witness):
    cluster.workers.pop(0).kill()
    yield lambda: not has_all_workers(witness)
    cluster.workers.append(Worker(cluster.valkey.url))
    yield lambda: has_all_workers(witness)


def stopped_worker(cluster, witness):
    cluster.workers[0].process.send_signal(signal.SIGSTOP)
    yield lambda: not has_all_workers(witness)
    cluster.workers[0].process.send_signal(signal.SIGCONT)
    yield lambda: has_all_workers(witness)


def worker_with_another_secret(cluster, witness):
    (cluster.folder / "other").write_text("a secret that is not ours")
    program = ("env", f"OPKILN_QUEUE_SECRET_FILE={cluster.folder / 'other'}", "opkiln-worker")
    cluster.workers.append(Worker(cluster.valkey.url, program=program))
    yield lambda: has_problem(witness, "secret")
    cluster.workers.pop().kill()
    yield lambda: not has_problem(witness, "secret")


def killed_valkey(cluster, witness):
    cluster.valkey.kill()
    yield lambda: has_problem(witness, "queue")
    cluster.valkey.start()
    yield lambda: has_all_workers(witness)


def reconfigured_valkey(cluster, witness, fault, repair):
    cluster.valkey.call(*fault.split())
    yield lambda: has_problem(witness, "queue")
    cluster.valkey.call(*repair.split())
    yield lambda: has_all_workers(witness)


def valkey_at_maxmemory(cluster, witness):
    return reconfigured_valkey(cluster, witness, "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0")


def valkey_as_a_replica(cluster, witness):
    fault = f"REPLICAOF {free_address().replace(':', ' ')}"
    return reconfigured_valkey(cluster, witness, fault, "REPLICAOF NO ONE")


def valkey_without_time(cluster, witness):
    rule = "ACL SETUSER default {}time"
    return reconfigured_valkey(cluster, witness, rule.format("-"), rule.format("+"))


def killed_server(cluster, server):
    server.kill()
    yield lambda: not is_up(server)
    cluster.start_server(server)
    yield lambda: is_up(server)


def upgraded_worker_program(cluster, server):
    point(server.worker_program, cluster.next_worker)
    server.kill_workers()
    yield lambda: has_problem(server, "workers")
    point(server.worker_program, shutil.which("opkiln-worker"))
    yield lambda: not has_problem(server, "workers")


def removed_cache_folder(_cluster, server):
    before = server.metric("opkiln_cache_removals_total")
    shutil.rmtree(server.cache, ignore_errors=True)  # The server may be adding a file.
    yield lambda: server.metric("opkiln_cache_removals_total") > before
    yield lambda: has_its_pins(server) and any(server.cache.glob("pins/*.pin"))


def truncated_pin_file(_cluster, server):
    before = server.metric("opkiln_cache_corruptions_total")
    [file] = server.cache.glob("pins/*.pin")
    size = file.stat().st_size
    os.truncate(file, size // 2)
    yield lambda: server.metric("opkiln_cache_corruptions_total") > before
    yield lambda: has_its_pins(server) and file.stat().st_size == size


def full_disk(_cluster, server):
    filler = server.cache.with_name("filler")
    with filler.open("wb", buffering=0) as file:
        file.write(bytes(16 << 20))  # It stops where the disk ends.
    yield lambda: has_problem(server, "cache") or server.metric("opkiln_cache_usable_bytes") < 8e6
    filler.unlink()
    yield lambda: has_its_pins(server) and server.metric("opkiln_cache_usable_bytes") > 9e6


def token_file_in_utf16(_cluster, server):
    text = server.tokens.read_text()
    server.tokens.write_text(text, encoding="utf-16")
    yield lambda: has_problem(server, "tokens")
    server.tokens.write_text(text)
    yield lambda: not has_problem(server, "tokens")


def flood_of_imports(_cluster, server):
    """Each is refused, but only once it has expanded to the limit."""
    is_over = threading.Event()

    def flood():
        while not is_over.is_set():
            opkiln.Client(server.address).fetch(nested_graph(20, number) for number in range(4))

    threading.Thread(target=flood, daemon=True).start()
    yield lambda: server.metric("opkiln_large_imports") > 0
    is_over.set()
    yield lambda: server.metric("opkiln_large_imports") == 0


OF_THE_CLUSTER = (
    killed_worker,
    stopped_worker,
    worker_with_another_secret,
    killed_valkey,
    valkey_at_maxmemory,
    valkey_as_a_replica,
    valkey_without_time,
)
OF_A_SERVER = (
    killed_server,
    upgraded_worker_program,
    removed_cache_folder,
    truncated_pin_file,
    full_disk,
    token_file_in_utf16,
    flood_of_imports,
)

"""Breaks a cluster under 64 clients, two faults at a time, and checks what they and Prometheus see.

It mounts file systems, so run it as `./dev chaos`, which gives it namespaces of its own.
"""

import argparse
import collections
import hashlib
import itertools
import multiprocessing
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from faults import OF_A_SERVER, OF_THE_CLUSTER, Cluster, has_all_workers, has_its_pins
from servers import Server, eventually, graph

import opkiln

CLIENTS = 64
DEADLINE = 30  # The Python client's default.
POPULAR_GRAPHS = 200
SHARE_OF_NEW_GRAPHS = 0.04


def act_as_client(address, seed, is_over, reports):
    """Pauses for up to 1 s between requests. Clients that want a new graph at once share it."""
    draw = random.Random(seed)
    client = opkiln.Client(address, timeout=DEADLINE)
    digests, failures, times = set(), [], []
    while not is_over.is_set():
        time.sleep(draw.random())
        is_new = draw.random() < SHARE_OF_NEW_GRAPHS
        number = int(time.monotonic() * 10) if is_new else draw.randrange(POPULAR_GRAPHS)
        start = time.monotonic()
        [kernel] = client.fetch([graph(number)])
        times.append(time.monotonic() - start)
        if isinstance(kernel, Exception):
            failures.append(str(kernel))
        else:
            digests.add((number, hashlib.sha256(kernel.artifact).digest()))
    reports.put((digests, failures, times))


def seconds_until(probes):
    """For each probe, from now until it first holds."""
    start, seconds = time.monotonic(), {}

    def all_have_held():
        for name, probe in probes.items():
            if name not in seconds and probe():
                seconds[name] = time.monotonic() - start
        return len(seconds) == len(probes)

    try:
        eventually(all_have_held)
    except AssertionError:
        sys.exit(f"the metrics never followed {set(probes) - set(seconds)}")
    return seconds


def break_and_repair(cluster, draw, minutes):
    """Every fault comes once in each round. Returns how long each took to show, and to clear."""
    shown, cleared = collections.defaultdict(list), collections.defaultdict(list)
    end = time.monotonic() + 60 * minutes
    while not shown or time.monotonic() < end:
        orders = (draw.sample(faults, len(faults)) for faults in (OF_THE_CLUSTER, OF_A_SERVER))
        for pair in zip(*orders, strict=True):
            servers = draw.sample(cluster.servers, 2)
            running = {
                f.__name__: f(cluster, server) for f, server in zip(pair, servers, strict=True)
            }
            print("breaking:", *running, file=sys.stderr, flush=True)
            for record in (shown, cleared):
                start = time.monotonic()
                probes = {name: next(fault) for name, fault in running.items()}
                spent = time.monotonic() - start
                for name, seconds in seconds_until(probes).items():
                    record[name].append(spent + seconds)
                time.sleep(draw.uniform(0, 8) if minutes else 0.5)
    return shown, cleared


def count_wrong(digests, folder):
    """Against a server that nothing has disturbed."""
    reference = Server(folder / "reference").start()
    try:
        numbers = sorted({number for number, _ in digests})
        kernels = opkiln.Client(reference.address, timeout=3600).fetch(map(graph, numbers))
    finally:
        reference.kill()
    right = {
        (n, hashlib.sha256(k.artifact).digest()) for n, k in zip(numbers, kernels, strict=True)
    }
    return len(digests - right)


def run(folder, seed, minutes):
    os.environ |= {"OPKILN_HOME": str(folder / "home"), "OPKILN_LOCAL_CACHE_MIB": "0"}
    cluster = Cluster(folder)
    processes = multiprocessing.get_context("fork")
    is_over, reports = processes.Event(), processes.Queue()
    try:
        cluster.start()
        eventually(lambda: all(has_all_workers(s) and has_its_pins(s) for s in cluster.servers))
        for number in range(CLIENTS):
            arguments = (cluster.address, f"{seed} {number}", is_over, reports)
            processes.Process(target=act_as_client, args=arguments, daemon=True).start()
        shown, cleared = break_and_repair(cluster, random.Random(seed), minutes)
        is_over.set()
        digests, failures, times = zip(*(reports.get() for _ in range(CLIENTS)), strict=True)
    finally:
        cluster.stop()
    wrong = count_wrong(set().union(*digests), folder)
    return shown, cleared, wrong, list(itertools.chain(*failures)), sorted(itertools.chain(*times))


def main():
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=30, help="0 runs each fault once")
    parser.add_argument("--limit", type=float, default=10, help="the seconds that a metric may lag")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        shown, cleared, wrong, failures, times = run(Path(folder), args.seed, args.minutes)

    print(
        "| Fault | Times | Slowest to show, s | Slowest to clear, s |\n| --- | ---: | ---: | ---: |"
    )
    for name in sorted(shown):
        words = name.replace("_", " ")
        print(
            f"| {words} | {len(shown[name])} | {max(shown[name]):.1f} | {max(cleared[name]):.1f} |"
        )
    print(
        f"\n{len(times):,} requests, {len(failures)} failed, {wrong} wrong. "
        f"p99 {times[len(times) * 99 // 100]:.3f} s, slowest {times[-1]:.1f} s."
    )
    for failure, count in collections.Counter(failures).most_common(5):
        print(f"{count} times: {failure}")
    lag = max(itertools.chain(*shown.values(), *cleared.values()))
    return 1 if wrong or failures or times[-1] > DEADLINE or lag > args.limit else 0


if __name__ == "__main__":
    sys.exit(main())

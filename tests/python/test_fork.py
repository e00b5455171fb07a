"""Forks before, during and after calls to the server."""

import multiprocessing
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import opkiln

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
FORK = multiprocessing.get_context("fork")
LARGE = np.ones(1 << 20, np.float32)  # Enough for the thread pool.


def compile_and_run(client, factor):
    kernel = client.compile(f"input x: f32[n]; output y = x * {factor}")
    assert (kernel(LARGE) == factor).all()


def succeeds(child):
    child.join(60)
    child.kill()
    return child.exitcode == 0


def forked(target, *args):
    child = FORK.Process(target=target, args=args)
    child.start()
    return child


def test_before_and_after_a_call():
    client = opkiln.Client()
    assert succeeds(forked(compile_and_run, client, 2))
    compile_and_run(client, 3)
    children = [forked(compile_and_run, client, factor) for factor in (3, 4, 5)]
    compile_and_run(client, 6)
    assert all(map(succeeds, children))
    compile_and_run(client, 7)


def test_during_a_call_that_hangs():
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as pool:
        stuck = opkiln.Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=120)
        call = pool.submit(compile_and_run, stuck, 2)
        connection, _ = silent.accept()
        assert succeeds(forked(compile_and_run, opkiln.Client(), 3))
        assert not call.done()
        connection.close()
        silent.close()
        with pytest.raises(opkiln.ServerError):
            call.result()


def test_during_calls_that_succeed():
    client = opkiln.Client(local_cache_mib=0)
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(compile_and_run, client, factor) for factor in range(60)]
        children = [forked(compile_and_run, client, factor) for factor in range(6)]
        assert all(map(succeeds, children))
        assert [call.result() for call in calls] == [None] * 60


def test_data_loader_workers_after_a_compiled_step():
    double = torch.compile(lambda x: x * 2, backend="opkiln")
    large = torch.ones(1 << 20)
    assert double(large).sum() == 2 << 20

    def collate(items):
        kernel = opkiln.Client().compile("input i: i64; output y = i * 3")
        return int(kernel(items[0])) + int(double(large)[0])

    for _ in range(2):
        loader = torch.utils.data.DataLoader(
            range(4), num_workers=2, collate_fn=collate, timeout=60, multiprocessing_context=FORK
        )
        assert list(loader) == [2, 5, 8, 11]

"""A job goes on when the system limits its threads, its cores or its executable memory."""

import os
import subprocess
import sys

import pytest

LAUNCH = """
import numpy as np, opkiln
kernel = opkiln.Client().compile("input x: f32[2048, 1024]\\noutput y = x + 1")
x = np.ones((2048, 1024), np.float32)
y = np.empty_like(x)
{limit}
kernel(x, out=y)
assert y.min() == y.max() == 2
"""


def run(program, **variables):
    environment = os.environ | variables
    environment.pop("OMP_NUM_THREADS", None)
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_a_kernel_runs_when_no_thread_can_be_started():
    # No room for a thread's stack. Unlike the limit on processes, this binds root too.
    limit = (
        "import resource\n"
        "size = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (size + (1 << 20),) * 2)"
    )
    run(LAUNCH.format(limit=limit))


def test_the_pool_has_all_cores_when_openmp_has_bound_the_main_thread():
    limit = (
        "import os, torch\n"
        "assert len(os.sched_getaffinity(0)) == 1\n"
        "before = set(os.listdir('/proc/self/task'))"
    )
    count = "print(len(set(os.listdir('/proc/self/task')) - before))"
    done = run(LAUNCH.format(limit=limit) + count, OMP_PROC_BIND="true", OMP_PLACES="threads")
    assert int(done.stdout) == len(os.sched_getaffinity(0)) - 1


def test_without_executable_memory_a_job_says_so_and_runs_unfused():
    program = """
import ctypes, torch
PR_SET_MDWE = 65
if ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0) != 0:
    print("unsupported")
x = torch.rand(8)
assert torch.allclose(torch.compile(lambda x: x.exp() + 1, backend="opkiln")(x), x.exp() + 1)
"""
    done = run(program, OPKILN_STRICT="0")
    if done.stdout:
        pytest.skip("this Linux cannot forbid executable memory")
    assert "may not make memory executable" in done.stderr

"""Keeps the threads of fused kernels from slowing MindSpore's other operators.

MindSpore runs fused kernels on GNU OpenMP's threads, and all else on a second pool. After each
kernel, the first pool spins for milliseconds on the cores that the second one needs.
"""

import ctypes
import os
import threading


def shorten_spinning() -> None:
    """OMP_WAIT_POLICY is read when MindSpore is imported, which may be over.

    But libgomp also spins only briefly once it has more threads than there are CPUs, as its manual
    says of GOMP_SPINCOUNT. So this starts a team of that size, which then sleeps.
    """
    if {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"}.isdisjoint(os.environ):
        threading.Thread(target=_hold_team, name="opkiln idle team", daemon=True).start()


def _hold_team() -> None:
    libgomp = ctypes.CDLL("libgomp.so.1")
    size = len(os.sched_getaffinity(0)) + 1
    libgomp.GOMP_parallel(libgomp.omp_get_thread_num, None, size, 0)
    threading.Event().wait()  # The team ends with this thread.

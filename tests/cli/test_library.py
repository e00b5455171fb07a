"""`opkiln compile --emit so`, used from C and through ctypes."""

import ctypes
import os
import subprocess

import numpy as np
import pytest

SOFTMAX = "input x: f32[n, 4]; input count: i32; output y = softmax(x); assign count = 8 / count"
PROGRAM = r"""
#include <stdio.h>
#include "libnorm.h"
#include "twice.h"

static void in_order(void* pool, int64_t count, void (*work)(void*, int64_t, int64_t), void* data) {
  ++*(int*)pool;
  work(data, 0, count);
}

int main(void) {
  static float x[1 << 20], y[1 << 20];
  const int64_t shape[] = {1 << 18, 4};
  int32_t count = 2;
  int loops = 0;
  struct OpkilnThreads threads = {in_order, &loops, 2};
  struct OpkilnTensor tensors[] = {{x, shape, 0}, {&count, 0, 0}, {y, shape, 0}};
  struct OpkilnTensor scalars[] = {{y + 5, 0, 0}, {x, 0, 0}};
  if (norm(tensors, &threads) || norm(tensors, NULL) || twice(scalars, NULL)) return 1;
  printf("%g %g %d %d\n", y[(1 << 20) - 1], x[0], count, loops);
  count = 0;
  puts(norm(tensors, NULL));
  tensors[0].shape = NULL;
  puts(norm(tensors, NULL));
  return 0;
}
"""


@pytest.fixture
def emit(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.start()

    def compile_text(name, text, *flags):
        (tmp_path / name).write_text(text)
        return server.call("compile", name, "--emit", "so", *flags)

    return compile_text


def test_two_stripped_libraries_link_into_one_c_program(emit, tmp_path):
    assert emit("a.okg", SOFTMAX, "-o", "libnorm.so").returncode == 0
    assert emit("twice.okg", 'input "/* x */": f32; output y = 2 * "/* x */"').returncode == 0
    (tmp_path / "main.c").write_text(PROGRAM)
    compiler = os.environ["CC"]
    subprocess.check_call([compiler.replace("-gcc", "-strip"), "libnorm.so"])
    flags = ["-std=c99", "-Wall", "-Werror", "-pedantic"]
    subprocess.check_call([compiler, *flags, "main.c", "./libnorm.so", "./twice.so"])
    first, divided, unshaped = subprocess.check_output("./a.out", text=True).splitlines()
    assert first == "0.25 0.5 2 1"
    assert divided.startswith("opkiln: norm: ")
    assert "by zero" in divided
    assert "'x' is dynamic" in unshaped


def test_the_entry_for_graph_kernels_takes_pointers_aligned_to_16_bytes(emit, tmp_path):
    emit("a.okg", "input x: f32[4096, 1024]; output y = x + 1", "--name", "step")
    x, y = (np.zeros(4096 * 1024 + 32, np.float32) for _ in range(2))
    x, y = (a[(16 - a.ctypes.data % 64) % 64 // 4 :][: 4096 * 1024] for a in (x, y))
    task_type = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
    results = []

    @ctypes.CFUNCTYPE(ctypes.c_int, task_type, ctypes.c_void_p, ctypes.c_int)
    def launch(task, data, _hint):
        results.extend(task(i, 3, data) for i in range(3))
        results.append(y.min())
        return 0

    context = (ctypes.c_void_p * 4)(ctypes.cast(launch, ctypes.c_void_p))
    arguments = (ctypes.c_void_p * 3)(ctypes.addressof(context), x.ctypes.data, y.ctypes.data)
    assert ctypes.CDLL(tmp_path / "a.so").step_kernel(arguments) == 0
    assert results == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--name", "3d"], "not a C name"),
        (["--name", "x" * 201], "at most 200"),
        (["--name", "malloc"], "C library has"),
        (["--target", "sm_90"], "only for x86-64"),
    ],
)
def test_refusals(emit, tmp_path, flags, words):
    assert words in emit("a.okg", SOFTMAX, *flags).stderr
    assert not (tmp_path / "a.so").exists()

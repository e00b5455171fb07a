"""Real MindSpore, which runs in an environment of its own."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from servers import opkiln

PYTHON = Path(os.environ["TEST_DEV_HOME"]) / "mindspore/bin/python"
JOB = Path(__file__).with_name("mindspore_job.py")
EXAMPLE = Path(__file__).resolve().parents[2] / "examples/python/mindspore_custom.py"
FUSION = {"MS_DEV_GRAPH_KERNEL_FLAGS": "--opt_level=2"}
PRELUDE = """
import mindspore as ms, numpy as np, opkiln.mindspore
opkiln.mindspore.enable()
"""


@pytest.fixture
def run(tmp_path):
    def run_python(*arguments, check=True, **environment):
        settings = {"cwd": tmp_path, "env": os.environ | environment, "timeout": 300}
        result = subprocess.run([PYTHON, *arguments], capture_output=True, text=True, **settings)
        assert (result.returncode == 0) == check, result.stderr
        return result

    return run_python


def losses_of(result):
    return json.loads(result.stdout.splitlines()[-1])["losses"]


@pytest.mark.parametrize(
    "case", [("mlp", "adam"), ("convolutional", "momentum"), ("transformer", "adamw")], ids="-".join
)
def test_training_gives_the_unfused_losses(run, tmp_path, case):
    ours = losses_of(run(JOB, "opkiln", *case, OPKILN_RECORD="recorded"))
    assert ours == pytest.approx(losses_of(run(JOB, "unfused", *case)), abs=1e-4)
    assert ours[-1] < ours[0]
    assert len(list((tmp_path / "recorded").glob("*.okg"))) > 10
    assert not list((tmp_path / "home/mindspore").iterdir())


def test_two_jobs_compile_each_kernel_once(run, server, tmp_path):
    def job(home):
        return run(JOB, "opkiln", "mlp", "sgd", OPKILN_HOME=home, OPKILN_RECORD="recorded")

    with ThreadPoolExecutor() as pool:
        first, second = map(losses_of, pool.map(job, ["one", "two"]))
    assert first == second
    requests = (tmp_path / "recorded").glob("*.okg")
    keys = {json.loads(opkiln("compile", path, "--json").stdout)["key"] for path in requests}
    assert server.compiles == len(keys) > 10


TWO_GRAPHS = f"""{PRELUDE}
@ms.jit
def first(x):
    return (x * x + 1).sqrt()
@ms.jit
def second(x):
    return (x - 1).exp() * 2
x = ms.Tensor([1.0, 2.0])
print(first(x).tolist(), second(x).tolist())
"""


@pytest.fixture
def script(tmp_path):
    """MindSpore reads a function's source from its file."""

    def write(text):
        (tmp_path / "script.py").write_text(text)
        return "script.py"

    return write


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text.splitlines()[-1])]


def test_without_a_server_akg_compiles_and_its_files_are_not_reused(run, script, idle_server):
    expected = pytest.approx([2**0.5, 5**0.5, 2, 5.43656], abs=1e-4)
    shared = {"MS_COMPILER_CACHE_PATH": "shared"}
    result = run(script(TWO_GRAPHS), OPKILN_STRICT="0", **shared)
    assert numbers_in(result.stdout) == expected
    assert result.stderr.count("MindSpore's own compiler") == 1
    assert idle_server.address in run(script(TWO_GRAPHS), check=False, **shared).stderr
    run(script(TWO_GRAPHS.replace("opkiln.mindspore.enable()", "")), **shared, **FUSION)
    idle_server.start()
    assert numbers_in(run(script(TWO_GRAPHS), **shared).stdout) == expected
    assert idle_server.compiles == 2


def test_a_failed_launch_raises(run, script):
    text = f"""{PRELUDE}
@ms.jit
def divide(a, b):
    return (a + 1) // (b - 1) * 2
try:
    print(divide(ms.Tensor([4, 5], ms.int32), ms.Tensor([3, 1], ms.int32)))
except RuntimeError as error:
    print(error)
"""
    result = run(script(text), MS_DEV_GRAPH_KERNEL_FLAGS="--enable_cluster_ops=FloorDiv")
    assert re.search("opkiln: Fused.*by zero", result.stdout)


def test_a_custom_operator_with_its_gradient(run):
    for line in run(EXAMPLE).stdout.splitlines()[-2:]:
        assert numbers_in(line) == pytest.approx([2.31967, 0.26894, 0.5, 0.73106], abs=1e-5)


def test_a_custom_operator_refuses_another_dtype(run, script):
    text = f"""{PRELUDE}
double = opkiln.mindspore.custom("input x: f32[2]; output y = 2 * x, z = reduce_sum(x)")
print(*double(ms.Tensor([1.5, 2.5])))
print(double(ms.Tensor([1, 2], ms.int32)))
"""
    result = run(script(text), check=False)
    assert result.stdout.split() == ["[3.", "5.]", "4.0"]
    assert "'x' must be f32 with 1 axes, not int32" in result.stderr

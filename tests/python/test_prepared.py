"""Files that carry a compiled model to a machine without a server."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from comparison import assert_same, leaf
from servers import free_address
from torch.nn import functional

import opkiln.torch
from opkiln.torch import trace_files, tracing
from opkiln.torch.compiled_function import PreparedFunction
from opkiln.torch.stored_trace import CAN_STORE

pytestmark = pytest.mark.skipif(not CAN_STORE, reason="this PyTorch traces at every start")
FIXTURE = Path(__file__).resolve().parents[1] / "fixtures/v1/layer.prepared"


def run_job(tmp_path, machine, route, action, **environment):
    """How many graphs Dynamo and AOTAutograd traced, and how many regions ran."""
    folders = {
        "OPKILN_HOME": str(tmp_path / machine / "home"),
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / machine / "torch"),
    }
    script = Path(__file__).with_name("prepared_job.py")
    command = [sys.executable, script, route, action, tmp_path / "artifacts"]
    output = subprocess.check_output(command, env=os.environ | folders | environment)
    return tuple(map(int, output.split()))


@pytest.mark.parametrize(("route", "dynamo_traces"), [("artifacts", 1), ("precompile", 0)])
def test_cache_artifacts_need_no_server(tmp_path, route, dynamo_traces):
    *traces, regions = run_job(tmp_path, "ci", route, "save")
    assert all(traces)
    recorded = tmp_path / "recorded"
    alone = {"OPKILN_SERVER": free_address(), "OPKILN_RECORD": str(recorded)}
    assert run_job(tmp_path, "new", route, "load", **alone) == (dynamo_traces, 0, regions)
    assert len(list(recorded.glob("*.okg"))) == regions > 0


def test_a_precompiled_graph_for_other_options_is_a_miss(tmp_path):
    first = run_job(tmp_path, "ci", "precompile", "save")
    assert run_job(tmp_path, "new", "precompile", "load", OPKILN_EAGER_RANDOM="1") == first


def layer(x, w):
    return functional.max_pool1d(functional.gelu(x @ w), 2)


def shift(a, b):
    a.add_(1)
    return b * 2


def prepare(tmp_path, function, *inputs):
    path = tmp_path / "prepared"
    compiled = torch.compile(function, backend="opkiln", fullgraph=True)
    compiled.aot_compile((inputs, {})).save_compiled_function(str(path))
    torch.compiler.reset()
    opkiln.torch.clear_report()
    return path.read_bytes()


def load(data):
    return torch.compiler.load_compiled_function(io.BytesIO(data))


def test_aot_compile_with_a_dynamic_axis(tmp_path, monkeypatch):
    x = leaf(6, 8)
    torch._dynamo.mark_dynamic(x, 0)
    data = prepare(tmp_path, layer, x, leaf(8, 8))
    monkeypatch.delattr(tracing, "trace")
    monkeypatch.setenv("OPKILN_SERVER", free_address())
    monkeypatch.setenv("OPKILN_LOCAL_CACHE_MIB", "0")
    loaded = load(data)
    for rows in (6, 11):
        assert_same(loaded, layer, leaf(rows, 8), leaf(8, 8))
    assert opkiln.torch.report().graphs == 2
    assert opkiln.torch.report().fused_share == 1


def test_a_prepared_function_still_sees_inputs_that_overlap(tmp_path):
    loaded, x = load(prepare(tmp_path, shift, torch.zeros(4), torch.zeros(4))), torch.zeros(4)
    assert loaded(x, x[:]).tolist() == [2] * 4


def test_another_version_traces_the_graph_again(tmp_path, monkeypatch):
    data = prepare(tmp_path, layer, leaf(6, 8), leaf(8, 8))
    monkeypatch.setattr(trace_files, "versions", lambda: "later")
    assert_same(load(data), layer, leaf(6, 8), leaf(8, 8))
    assert opkiln.torch.report().regions > 0


def test_a_damaged_graph_is_refused(tmp_path):
    data = prepare(tmp_path, layer, leaf(6, 8), leaf(8, 8))
    with pytest.raises(opkiln.ArtifactError, match="damaged"):
        load(data.replace(b"gelu", b"relu"))


def test_a_graph_of_format_1_opens():
    function = PreparedFunction(FIXTURE.read_bytes())
    assert_same(lambda x, w: function(x, w)[0], layer, leaf(6, 8), leaf(8, 8))
    assert opkiln.torch.report().regions > 0

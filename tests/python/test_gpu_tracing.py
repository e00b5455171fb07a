"""Models on fake CUDA tensors. Their kernels are compiled, and loaded into a stand-in driver."""

import contextlib
import copy

import pytest
import torch
from comparison import compile_graph
from models import MODELS, Size, batch_for
from stand_in_driver import with_stand_in
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_map_only

import opkiln.torch
from opkiln.torch import compiled_graph, tracing
from opkiln.torch.launcher import Launcher
from opkiln.torch.lowering import attention, convolutions, products

SIZE = Size(layers=1, width=64, vocabulary=300, batch=4, length=24, dropout=0.1)


def regions_of(work, device):
    """The launcher of each region that `work(device)` runs, and the report."""
    ran = []

    def run(launcher, *arguments):
        ran.append(launcher)
        return launcher._run_eagerly(arguments)  # Fake tensors have no memory to launch on.

    torch.compiler.reset()
    opkiln.torch.clear_report()
    Launcher.run = run
    with FakeTensorMode(allow_non_fake_inputs=True):
        work(device)
    assert all(launcher.kernel for launcher in ran)
    return ran, opkiln.torch.report()


def fake_model_and_batch(name, batch, device):
    with torch.device(device):
        model = MODELS[name](SIZE)
        return model, {key: torch.empty(x.shape, dtype=x.dtype) for key, x in batch.items()}


def leave_products_to_aten():
    """On the CPU too, so that both devices have the same regions. Each test has its own process."""
    for module in (products, attention, convolutions):
        module.why_aten_is_faster = lambda _call: products.ON_GPU
    tracing.substituted = lambda *_: contextlib.nullcontext()


def unfused(report):
    """Attention takes another form on each device, so what is left by design is not listed."""
    rows = (
        row for row in report.rows if not row.is_fused and row.reason not in products.LEFT_TO_ATEN
    )
    return [row for row in rows if "left to ATen" not in row.reason]


def count_for(target, driver):
    return sum(f".target {target}" in ptx and "store_words" not in ptx for _, ptx in driver.modules)


@pytest.mark.parametrize("name", ["bert", "resnet"])
@with_stand_in
def test_a_forward_pass_is_fused_as_much_as_on_the_cpu(driver, name):
    batch = batch_for(name, SIZE, 0)

    def predict(device):
        model, inputs = fake_model_and_batch(name, batch, device)
        with torch.no_grad():
            torch.compile(model.eval(), backend="opkiln")(**inputs)

    leave_products_to_aten()
    (_, cpu_report), (regions, report) = (regions_of(predict, d) for d in ("cpu", "cuda"))
    assert unfused(report) == unfused(cpu_report)
    assert report.fused_share >= 0.9
    assert {region.device.type for region in regions} == {"cuda"}
    assert count_for("sm_90", driver) > 0


@with_stand_in
def test_products_stay_with_cublas(driver):
    def predict(device):
        with FakeTensorMode():
            x = torch.empty(8, 8, device=device)
            torch.compile(lambda x: (x @ x).relu(), backend="opkiln")(x)

    _, report = regions_of(predict, "cuda")
    assert {(row.operator, row.reason) for row in report.rows} == {
        ("aten.mm.default", products.ON_GPU),
        ("aten.relu.default", ""),
    }


@pytest.mark.parametrize("name", ["gpt2", "llama"])
@with_stand_in
def test_training_graphs_give_the_cpus_requests(driver, name):
    """Autograd cannot run on CUDA without a GPU, so the CPU's two graphs are moved there."""
    launchers = []

    def keep(*arguments):
        launchers.append(Launcher(*arguments))
        return launchers[-1]

    def moved(x):
        with x.fake_mode:
            return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cuda")

    def compile_for_both(module, *arguments):
        twin = copy.deepcopy(module)
        for node in twin.graph.nodes:
            node.meta["val"] = tree_map_only(torch.Tensor, moved, node.meta.get("val"))
        compile_graph(twin)
        return compiled_graph.CompiledGraph(module, *arguments)

    leave_products_to_aten()
    compiled_graph.Launcher, tracing.CompiledGraph = keep, compile_for_both
    model = torch.compile(MODELS[name](SIZE).train(), backend="opkiln")
    model(**batch_for(name, SIZE, 0)).loss.backward()
    cpu, gpu = ([x.request for x in launchers if x.device.type == d] for d in ("cpu", "cuda"))
    assert gpu == cpu
    assert all(launcher.kernel for launcher in launchers)
    assert opkiln.torch.report().graphs >= 4
    assert count_for("sm_90", driver) >= 10


@with_stand_in
def test_optimiser_steps_are_fused_whole(driver):
    # Dynamo makes a GPU's optimiser capturable anyway, but by means that need a GPU.
    for build in (
        lambda p: torch.optim.AdamW(p, capturable=True),
        lambda p: torch.optim.SGD(p, 0.1, momentum=0.9),
    ):

        def update(device, build=build):
            weights = [torch.empty(33, n, device=device, requires_grad=True) for n in (5, 8)]
            for weight in weights:
                weight.grad = torch.empty_like(weight)
            optimiser = build(weights)
            optimiser.step()  # Dynamo would make the state of real tensors.
            opkiln.torch.compile_optimizer(optimiser)()

        regions, report = regions_of(update, "cuda:1")
        assert report.fused_share == 1, report
        assert torch.device("cuda:1") in {region.device for region in regions}
    assert count_for("sm_80", driver) >= 2
    assert count_for("sm_90", driver) == 0


@with_stand_in
def test_an_old_gpu_and_copies_between_devices_are_left_to_aten(driver):
    def spread(device):
        function = torch.compile(lambda x: x.exp().to("cuda:2").sin(), backend="opkiln")
        function(torch.empty(8, device=device))

    regions, report = regions_of(spread, "cuda:0")
    assert {row.operator: row.reason for row in report.rows} == {
        "aten.exp.default": "",
        "aten._to_copy.default": "its tensors are on several devices",
        "aten.sin.default": "cuda:2 has compute capability 7.5, and opkiln needs 8.0 or later",
    }
    assert len(regions) == count_for("sm_90", driver) == 1

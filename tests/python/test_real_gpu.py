"""Real CUDA tensors. Without a GPU, tests are rehearsed on the CPU if they can be."""

import copy

import pytest
import torch
from comparison import compiled
from plain_models import ResidualNetwork, Transformer

import opkiln.torch

HAS_GPU = torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 0)
DEVICE = "cuda" if HAS_GPU else "cpu"
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")

SCALE = "input x: f32[n]; input factor: f32; output y = x * factor"
BUSY_CYCLES = 10**9


def scaled_norm(x, gain):
    return torch.nn.functional.layer_norm(x * 0.5, x.shape[-1:]) * gain


@needs_gpu
def test_a_launch_follows_its_stream_and_does_not_wait():
    kernel, side = opkiln.Client().compile(SCALE, target="cuda"), torch.cuda.Stream()
    x = torch.zeros(1 << 20, device="cuda")
    with torch.cuda.stream(side):
        kernel(x.fill_(0), 1.0)  # Loading code may wait.
        torch.cuda._sleep(BUSY_CYCLES)
        x.fill_(2)
        by_default = kernel(x, 3.0)
    by_argument = kernel(x, 4.0, stream=side)
    assert not side.query()
    side.synchronize()
    assert by_default.eq(6).all()
    assert by_argument.eq(8).all()


@needs_gpu
def test_a_failure_is_raised_after_the_caller_has_waited():
    source = "input x: f32[8]; input i: i64[1]; output y = gather(x, i)"
    kernel = opkiln.Client().compile(source, target="cuda")
    kernel(torch.ones(8, device="cuda"), torch.tensor([8], device="cuda"))
    torch.cuda.synchronize()
    with pytest.raises(opkiln.KernelError, match="out of range"):
        opkiln.check_gpus()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("offset", [0, 1])
def test_both_passes_agree_with_eager_mode(dynamic, offset):
    memory = torch.randn(offset + 8 * 64, device=DEVICE)
    x = memory[offset:].view(8, 64).requires_grad_()
    gain = torch.randn(64, device=DEVICE, requires_grad=True)
    results = [function(x, gain) for function in (compiled(scaled_norm, dynamic), scaled_norm)]
    grad = torch.randn_like(x)
    torch.testing.assert_close(*((y, torch.autograd.grad(y, (x, gain), grad)) for y in results))
    assert opkiln.torch.report().fused_share == 1


@needs_gpu
def test_a_cuda_graph_replays_a_compiled_function():
    function, graph = compiled(scaled_norm), torch.cuda.CUDAGraph()
    x, gain = torch.randn(300, 64, device="cuda"), torch.randn(64, device="cuda")
    function(x, gain)
    with torch.cuda.graph(graph):
        y = function(x, gain)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(y, scaled_norm(x, gain))


def test_dropout_has_one_mask_with_a_kernel_or_without():
    x = torch.ones(1000, device=DEVICE)
    torch.manual_seed(1)
    fused = compiled(lambda x: torch.nn.functional.dropout(x, 0.5))(x)
    torch.manual_seed(1)
    assert fused.equal(opkiln.torch.dropout.native_dropout(x, 0.5, True)[0])


def transformer():
    return Transformer(2, 64, 4, vocabulary=300, length=24), torch.randint(300, (2, 4, 24))


def residual_network():
    return ResidualNetwork(16, 10), (torch.randn(4, 3, 24, 24), torch.randint(10, (4,)))


@pytest.fixture
def without_tf32():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.mark.usefixtures("without_tf32")
@pytest.mark.parametrize("build", [transformer, residual_network])
def test_a_model_has_the_loss_and_gradients_of_eager_mode(build):
    theirs, batch = build()
    ours = torch.compile(copy.deepcopy(theirs.to(DEVICE)), backend="opkiln")
    losses = [model(*(x.to(DEVICE) for x in batch)) for model in (ours, theirs)]
    torch.testing.assert_close(*losses, rtol=1e-5, atol=0)
    sum(losses).backward()
    a, b = (torch.cat([p.grad.flatten() for p in model.parameters()]) for model in (ours, theirs))
    assert (a - b).norm() <= 1e-4 * b.norm()


def test_optimiser_steps_agree_with_eager_mode():
    ours = torch.randn(33, 5, device=DEVICE, requires_grad=True)
    theirs = copy.deepcopy(ours)
    step = opkiln.torch.compile_optimizer(torch.optim.AdamW([ours], 0.01))
    eager = torch.optim.AdamW([theirs], 0.01)
    for _ in range(5):
        ours.grad = torch.randn_like(ours)
        theirs.grad = ours.grad.clone()
        step()
        eager.step()
    torch.testing.assert_close(ours, theirs)
    assert opkiln.torch.report().fused_share == 1

"""Graphs that are traced for CUDA tensors, and then run under a stand-in for the driver."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as dist
from comparison import compile_graph
from stand_in_driver import with_stand_in
from stand_in_torch import play_cuda, stream_of
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.testing._internal.distributed.fake_pg import FakeStore  # noqa: F401 (adds the backend)

import opkiln.torch
from opkiln.torch.decompositions import decompositions
from opkiln.torch.dropout import keep_mask


def compile_for(function, *types, mode=None, **options):
    """A type is a shape, a device and maybe a dtype."""
    with mode or FakeTensorMode():
        fakes = [torch.empty(t[0], device=t[1], dtype=t[2] if t[2:] else None) for t in types]
        module = make_fx(function, decompositions(eager_random=False))(*fakes)
    run = compile_graph(module, is_replicated=True, **options)
    return lambda *arguments: run(list(arguments))


@with_stand_in
def test_regions_keep_to_their_devices(driver):
    cuda = play_cuda(driver)

    def step(a, b, count):
        later = count + 1
        rate = 1 - 0.9**later
        results = (a * rate).softmax(0), (b * rate + 2).t().sum(1), (b.t() * count).exp()
        count.copy_(later)
        return results

    run = compile_for(step, ((6,), "cuda:0"), ((5, 4), "cuda:1"), ((), "cpu"))
    assert opkiln.torch.report().fused_share == 1, opkiln.torch.report()
    a, b, counts = torch.randn(6), torch.randn(5, 4), [torch.tensor(1.0), torch.tensor(1.0)]

    def on_a_new_thread():
        with cuda:
            return run(a.cuda(0), b.cuda(1), counts[0])

    for _ in range(2):
        with ThreadPoolExecutor(1) as thread:
            results = thread.submit(on_a_new_thread).result()
        torch.testing.assert_close(results, step(a, b, counts[1]), check_stride=True)
        assert [driver.gpu_at(y.data_ptr()) for y in results] == [0, 1, 1]
    assert counts[0] == 3
    kernels = [launch for launch in driver.launches if launch.function.symbol != "store_words"]
    assert {
        (launch.function.context, launch.stream, ".target sm_90" in launch.function.ptx)
        for launch in kernels
    } == {(1, stream_of(0), True), (2, stream_of(1), False)}
    assert not driver.pool


@with_stand_in
def test_misaligned_views_are_copied_and_written_back(driver):
    cuda = play_cuda(driver)

    def update(weight, grad):
        weight.copy_(weight - grad[:, :4] * 0.5)
        return (grad[:, 4:].neg(),)

    run = compile_for(update, ((4, 4), "cuda"), ((4, 8), "cuda"))
    flat = torch.randn(60)
    with cuda:
        on_gpu = flat.cuda()
        ours = run(on_gpu[1:17].view(4, 4), on_gpu[18:50].view(4, 8))
    torch.testing.assert_close(ours, update(flat[1:17].view(4, 4), flat[18:50].view(4, 8)))
    torch.testing.assert_close(on_gpu, flat)
    assert opkiln.torch.report().fused_share == 1


@with_stand_in
def test_a_dimension_that_no_tensor_has_is_passed(driver):
    cuda = play_cuda(driver)

    def ramp(x):
        return (torch.arange(x.shape[0] + 3, device=x.device) * x.sum(),)

    shapes = ShapeEnv()
    mode = FakeTensorMode(shape_env=shapes)
    size = mode.from_tensor(torch.empty(5), static_shapes=False).shape[0]
    run = compile_for(ramp, ((size,), "cuda"), mode=mode)
    for x in (torch.randn(5), torch.randn(70)):
        with cuda:
            ours = run(x.cuda())
        torch.testing.assert_close(ours, ramp(x))


@with_stand_in
def test_a_kernel_draws_the_cpus_mask(driver):
    cuda = play_cuda(driver)

    def draw(seed):
        return (keep_mask(seed, [9, 11], 2**30),)

    run, seed = compile_for(draw, ((), "cuda", torch.int64)), torch.tensor(2**62 + 12345)
    with cuda:
        ours = run(seed.cuda())
    torch.testing.assert_close(ours, draw(seed))
    assert driver.gpu_at(ours[0].data_ptr()) == 0


@with_stand_in
def test_a_bad_index_is_raised_by_the_next_region(driver):
    cuda = play_cuda(driver)

    run = compile_for(lambda x, i: (x[i],), ((4,), "cuda"), ((2,), "cuda", torch.int64))
    with cuda:
        x = torch.arange(4.0).cuda()
        run(x, torch.tensor([0, 4]).cuda())
        with pytest.raises(opkiln.KernelError, match=r"earlier kernel.*aten\.index"):
            run(x, torch.tensor([0, 1]).cuda())
        assert run(x, torch.tensor([3, -2]).cuda())[0].tolist() == [3, 2]


@with_stand_in
def test_a_plain_kernel_uses_pytorchs_stream_and_memory(driver):
    cuda = play_cuda(driver)

    source = "input x: bf16[n]; input k: f32; output y = cast(x, dtype=f32) * k"
    kernel, x = opkiln.Client().compile(source, target="cuda:1"), torch.randn(40).bfloat16()
    with cuda:
        y = kernel(x.cuda(1), torch.tensor(3.0))
    torch.testing.assert_close(y, x.float() * 3)
    assert driver.gpu_at(y.data_ptr()) == 1
    assert {launch.stream for launch in driver.launches} == {stream_of(1)}


def both_squared(a, b):
    return a * a, b * b


@pytest.mark.usefixtures("idle_server")
@with_stand_in
def test_without_a_server_all_devices_fall_back_with_one_warning(driver):
    cuda, x = play_cuda(driver), torch.randn(8)
    with pytest.warns(opkiln.torch.FallbackWarning) as warnings:
        run = compile_for(both_squared, ((8,), "cpu"), ((8,), "cuda"), strict=False, timeout=1)
    assert sum(warning.category is opkiln.torch.FallbackWarning for warning in warnings) == 1
    with cuda:
        torch.testing.assert_close(run(x, x.cuda()), both_squared(x, x))
    assert opkiln.torch.report().fused_share == 0
    assert not driver.launches


@with_stand_in
def test_a_module_that_the_driver_refuses_leaves_its_region_to_aten(driver):
    cuda, x = play_cuda(driver), torch.randn(8)
    driver.has_jit = False
    with pytest.warns(opkiln.torch.FallbackWarning, match="cannot load the sm_90 kernel"):
        run = compile_for(both_squared, ((8,), "cpu"), ((8,), "cuda"), strict=False)
    with cuda:
        torch.testing.assert_close(run(x, x.cuda()), both_squared(x, x))
    assert opkiln.torch.report().fused_share == 0.5
    with pytest.raises(opkiln.ArtifactError):
        compile_for(both_squared, ((8,), "cpu"), ((8,), "cuda"))


@with_stand_in
def test_ranks_share_a_kernel_across_gpus_but_not_with_the_cpu(driver):
    cuda, x, store = play_cuda(driver), torch.randn(8), dist.HashStore()
    for rank, gpu in enumerate([1, 0]):
        dist.init_process_group("fake", rank=rank, world_size=2, store=store)
        run = compile_for(both_squared, ((8,), "cpu"), ((8,), f"cuda:{gpu}"))
        dist.destroy_process_group()
        with cuda:
            torch.testing.assert_close(run(x, x.cuda(gpu)), both_squared(x, x))
    ran = [(x.function.context, ".target sm_80" in x.function.ptx) for x in driver.launches]
    assert ran == [(2, True), (1, True)]

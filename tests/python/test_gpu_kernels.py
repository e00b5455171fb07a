"""Kernels on DLPack tensors, under a stand-in for the CUDA driver."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from stand_in_driver import with_stand_in
from stand_in_tensors import DeviceArray

import opkiln

SCALE = "input x: f32[n]; input factor: f32; output y = x * factor"
GATHER = "input x: f32[8]; input i: i64[2]; output y = gather(x, i)"
RAMP = np.arange(8, dtype=np.float32)


def compile_for(source, target="sm_80"):
    return opkiln.Client().compile(source, target=target)


def ramp_and_zeros(driver, gpu=0):
    return DeviceArray(driver, RAMP, gpu), DeviceArray(driver, 0 * RAMP, gpu)


def test_a_gpu_kernel_is_compiled_and_pickled_without_a_driver():
    kernel = pickle.loads(pickle.dumps(compile_for(SCALE, "sm_90")))
    assert [parameter.name for parameter in kernel.inputs] == ["x", "factor"]
    with pytest.raises(opkiln.ArgumentError, match="no argument is a CUDA tensor"):
        kernel(RAMP, 2.0)


def test_a_cpu_kernel_takes_no_stream_unless_that_is_an_input():
    with pytest.raises(opkiln.ArgumentError, match="takes no stream"):
        compile_for(SCALE, "host")(RAMP, 2.0, stream=7)
    kernel = compile_for("input stream: f32[8]; output y = -stream", "host")
    np.testing.assert_array_equal(kernel(stream=RAMP), -RAMP)


@with_stand_in
def test_the_target_follows_the_compute_capability(driver):
    for device, target in [("cuda", "sm_90"), ("cuda:1", "sm_80"), ("cuda:3", "sm_90")]:
        assert compile_for(SCALE, device).key == compile_for(SCALE, target).key
    with pytest.raises(opkiln.ArtifactError, match=r"cuda:2 has compute capability 7\.5"):
        compile_for(SCALE, "cuda:2")
    with pytest.raises(opkiln.ArtifactError, match="cannot use cuda:9"):
        compile_for(SCALE, "cuda:9")
    x, y = ramp_and_zeros(driver, gpu=1)
    with pytest.raises(opkiln.ArtifactError, match="sm_90 kernel on this GPU"):
        compile_for(SCALE, "sm_90")(x, 2.0, out=y)
    driver.version = 12000
    with pytest.raises(opkiln.ArtifactError, match=r"CUDA 12\.1 or later"):
        compile_for(SCALE, "cuda")


@with_stand_in
def test_a_launch_is_only_queued_on_the_given_stream(driver):
    kernel = compile_for(SCALE, "cuda")
    for stream, handle, told in [(None, 0, 1), (0x7F00_0000_1234, *[0x7F00_0000_1234] * 2)]:
        driver.launches.clear()
        x, y = ramp_and_zeros(driver)
        assert kernel(x, factor=2.5, out=y, stream=stream) is y
        assert {launch.stream for launch in driver.launches} == {handle}
        assert x.consumer_stream == y.consumer_stream == told
        assert not y.values.any()
        driver.synchronize()
        np.testing.assert_array_equal(y.values, RAMP * 2.5)


@with_stand_in
def test_scratch_comes_from_the_stream_and_goes_back(driver):
    kernel = compile_for("input x: i32[n, 8]; input k: i32; output y = reduce_sum(x * k, axes=[0])")
    for rows in (0, 3, 5000):
        values = np.arange(rows * 8, dtype=np.int32).reshape(rows, 8) % 13
        y = kernel(DeviceArray(driver, values), -3, out=DeviceArray(driver, RAMP.astype(np.int32)))
        driver.synchronize()
        np.testing.assert_array_equal(y.values, values.sum(0) * -3)
    assert len({launch.function.symbol for launch in driver.launches}) > 2
    assert not driver.pool


@with_stand_in
def test_scalars_on_the_host_are_read_during_the_call(driver):
    count = 150  # More than one launch can carry.
    types = [("i8", "i64", "f64")[i % 3] for i in range(count)]
    kernel = compile_for(
        "".join(f"input k{i}: {dtype}\n" for i, dtype in enumerate(types))
        + "input x: f64[2]; input h: f16\n"
        + "s0 = x + cast(h, dtype=f64)\n"
        + "".join(f"s{i + 1} = s{i} + cast(k{i}, dtype=f64) * {i}\n" for i in range(count))
        + f"output y = -s{count}"
    )
    numbers, half = [i - 70 for i in range(count)], np.array(0.5, np.float16)
    x, y = DeviceArray(driver, [1.0, 2.0]), DeviceArray(driver, [0.0, 0.0])
    kernel(*numbers, x, half, out=y)
    half[...] = 9
    driver.synchronize()
    np.testing.assert_array_equal(-y.values, x.values + 0.5 + np.dot(numbers, range(count)))


@with_stand_in
def test_each_context_loads_once_and_the_thread_keeps_its_own(driver):
    def context_of_launch(current, gpu):
        driver.thread.contexts[:] = current
        x, y = ramp_and_zeros(driver, gpu)
        compile_for(SCALE)(x, 2.0, out=y)
        assert driver.thread.contexts == current
        driver.synchronize()
        np.testing.assert_array_equal(y.values, RAMP * 2)
        return driver.launches[-1].function.context

    own = driver.create_context(gpu=0)
    for current, gpu, used in [
        ([], 0, 1),
        ([1], 1, 2),
        ([own], 0, own),
        ([own], 1, 2),
        ([1], 0, 1),
    ]:
        with ThreadPoolExecutor(1) as thread:
            assert thread.submit(context_of_launch, current, gpu).result() == used
    assert len(driver.modules) == len(set(driver.modules)) == 2 * 3


@with_stand_in
def test_a_graph_captures_even_the_first_call_and_outlives_the_kernel(driver):
    kernel, (x, y) = compile_for(SCALE), ramp_and_zeros(driver)
    with driver.capture() as replay:
        kernel(x, 3.0, out=y, stream=7)
    assert driver.thread.capture_mode == 0
    kernel(x, 100.0, out=y)
    del kernel
    gc.collect()
    driver.synchronize()
    x.values += 1
    replay()
    driver.synchronize()
    np.testing.assert_array_equal(y.values, (RAMP + 1) * 3)


@with_stand_in
def test_a_failure_is_raised_once_by_a_check_or_the_next_launch(driver):
    kernel, x, y = compile_for(GATHER), DeviceArray(driver, RAMP), DeviceArray(driver, RAMP[:2])
    good, bad = DeviceArray(driver, [7, 3]), DeviceArray(driver, [7, 8])
    for notice in (opkiln.check_gpus, lambda: kernel(x, good, out=y)):
        kernel(x, bad, out=y)
        opkiln.check_gpus()
        driver.synchronize()
        launched = len(driver.launches)
        with pytest.raises(
            opkiln.KernelError, match="out of range, in an earlier kernel on cuda:0"
        ):
            notice()
        assert len(driver.launches) == launched
    kernel(x, good, out=y)
    driver.synchronize()
    opkiln.check_gpus()
    assert y.values.tolist() == [7, 3]


@with_stand_in
def test_a_failure_names_its_own_kernel(driver):
    failing, innocent = compile_for(GATHER), compile_for(SCALE)
    x, y = ramp_and_zeros(driver)
    failing(x, DeviceArray(driver, [7, 8]), out=DeviceArray(driver, RAMP[:2]))
    innocent(x, 2.0, out=y)
    driver.synchronize()
    with pytest.raises(IndexError, match=rf"\(x, i\) -> \(y\), with key {failing.key}"):
        innocent(x, 2.0, out=y)


@with_stand_in
def test_a_tensor_lives_until_its_kernel_has_ended(driver):
    kernel, kept = compile_for(SCALE), ramp_and_zeros(driver)
    for notice in (opkiln.check_gpus, lambda: kernel(kept[0], 2.0, out=kept[1])):
        x, y = ramp_and_zeros(driver)
        memories = [weakref.ref(x.values), weakref.ref(y.values)]
        kernel(x, 2.0, out=y, stream=7)
        del x, y
        notice()
        gc.collect()
        assert all(memory() is not None for memory in memories)
        driver.synchronize()
        notice()
        assert all(memory() is None for memory in memories)
    driver.synchronize()
    opkiln.check_gpus()
    assert not driver.events


@pytest.fixture
def assembling_server(idle_server):
    return idle_server.start("--ptxas", "ptxas")


@pytest.mark.usefixtures("assembling_server")
@with_stand_in
def test_a_cubin_needs_no_compiler_in_the_driver(driver):
    driver.has_jit = False
    x, y = ramp_and_zeros(driver)
    compile_for(SCALE, "cuda")(x, 2.5, out=y)
    driver.synchronize()
    np.testing.assert_array_equal(y.values, RAMP * 2.5)


@with_stand_in
def test_arguments_that_do_not_fit_are_refused(driver):
    kernel, (x, y) = compile_for(SCALE), ramp_and_zeros(driver)
    for given, settings, message in [
        (x, {}, "DLPack ones as `out`"),
        (RAMP, {"out": y}, "'x' is not in the memory of cuda:0"),
        (x, {"out": RAMP.copy()}, "'y' is not in the memory of cuda:0"),
        (x, {"out": DeviceArray(driver, RAMP, gpu=1)}, "'y' is not in the memory of cuda:0"),
        (DeviceArray(driver, RAMP, offset=4), {"out": y}, "multiple of 16 bytes"),
        (x, {"out": x}, "overlaps"),
        (x, {"out": y, "stream": "main"}, "a stream is"),
    ]:
        with pytest.raises(opkiln.ArgumentError, match=message):
            kernel(given, 2.0, **settings)
    with pytest.raises(opkiln.ArgumentError, match="not in the CPU's memory"):
        compile_for(SCALE, "host")(x, 2.0)
    driver.synchronize()
    assert not y.values.any()
    assert not driver.pool
    assert not driver.thread.contexts

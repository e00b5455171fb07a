"""The package without PyTorch: compiling, calling, and what goes wrong."""

import pickle
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import opkiln

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
AXPY = "input y, x: f32[n, 3]\ninput a: f32\noutput z = a * x - y"
X = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture
def axpy():
    return opkiln.Client().compile(AXPY)


def test_inputs_come_in_the_graphs_order_or_by_name(axpy):
    np.testing.assert_array_equal(axpy(X, X + 1, 2), 2 * (X + 1) - X)
    np.testing.assert_array_equal(axpy(X[:2], a=np.float32(3), x=X[2:]), 3 * X[2:] - X[:2])
    assert axpy(X[:0], X[:0], 1.5).shape == (0, 3)


def test_a_source_is_a_path_or_contents_in_any_form(tmp_path):
    client = opkiln.Client()
    file = tmp_path / "lr=0.1 graph"
    file.write_bytes(b"\xef\xbb\xbf" + AXPY.replace("\n", "\r\n").encode())
    sources = [AXPY, AXPY.replace("\n", "; "), AXPY.encode(), file, str(file)]
    assert len({kernel.key for kernel in client.compile_all(sources)}) == 1
    message = EXAMPLES / "rms_norm.json"
    assert client.compile(message).key == client.compile(message.read_text()).key
    with pytest.raises(FileNotFoundError):
        client.compile("no such folder/lr=1.okg")


def test_nothing_is_copied(axpy):
    out = np.empty_like(X)
    assert axpy(X, X, 3, out=out) is out
    np.testing.assert_array_equal(out, 2 * X)
    update = opkiln.Client().compile(
        "input w: f32[4, 3] strides [6, 2]; input v: f32[4, 3]\nassign v = v + w"
    )
    wide = np.ones((4, 6), np.float32)
    assert update(wide[:, ::2], out) is None
    np.testing.assert_array_equal(out, 2 * X + 1)


def test_any_dlpack_tensor_will_do(axpy):
    class Foreign:
        def __dlpack__(self, **options):
            return X.__dlpack__(**options)

        def __dlpack_device__(self):
            return X.__dlpack_device__()

    frozen = X.copy()
    frozen.flags.writeable = False
    np.testing.assert_array_equal(axpy(frozen, Foreign(), 2), X)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int32", "uint64", "float16", "float64"]
)
def test_dtypes_pass_both_ways(dtype):
    x = X.astype(dtype)
    y = opkiln.Client().compile(opkiln.trace(lambda x: opkiln.ops.transpose(x), x))(x)
    np.testing.assert_array_equal(y, x.T, strict=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, X), "'a' is missing"),
        ((X, X, 1, 1), "has 3 inputs, but got 4"),
        ((X, X.astype(np.float64), 1), r"'x' is f64\[4,3\]"),
        ((X, X[:2], 1), "but the kernel takes"),
        ((X, np.asfortranarray(X), 1), "stride"),
        ((X, X[::-1], 1), "negative"),
        ((X, X.astype(">f4"), 1), "native byte order"),
        ((X, X.astype(np.complex64), 1), "dtype"),
        ((X, X.tolist(), 1), "this list is not"),
        ((X, None, 1), "NoneType"),
        ((X, 1.0, 1), "must be an array"),
    ],
)
def test_arguments_that_do_not_fit_are_named(axpy, arguments, message):
    with pytest.raises(opkiln.ArgumentError, match=message):
        axpy(*arguments)


def test_outputs_must_be_writable_and_apart(axpy):
    frozen = X.copy()
    frozen.flags.writeable = False
    with pytest.raises(opkiln.ArgumentError, match="writable"):
        axpy(X, X, 1, out=frozen)
    with pytest.raises(opkiln.ArgumentError, match="overlaps"):
        axpy(X, X, 1, out=X)


def test_a_number_must_fit_its_dtype():
    kernel = opkiln.Client().compile("input a: u8; output b = a + 1")
    assert kernel(254) == 255
    for number in (256, -1, 0.5):
        with pytest.raises(opkiln.ArgumentError, match="no u8"):
            kernel(number)


def test_a_bad_index_raises():
    kernel = opkiln.Client().compile("input x: f32[4, 3]; input i: i64; output y = gather(x, i)")
    with pytest.raises(opkiln.KernelError, match="index"):
        kernel(X, 4)


def test_a_bad_graph_fails_alone():
    good, bad = opkiln.Client().fetch([AXPY, "output y = frobnicate(1)"])
    assert isinstance(good, opkiln.CompiledKernel)
    assert isinstance(bad, opkiln.GraphError)
    assert "frobnicate" in str(bad)


def test_requests_and_batches_meet_the_message_limit():
    padding = "\n#" + " " * (6 << 20)
    graphs = [f"output y = f32({i}){padding}" for i in range(4)]
    assert [kernel() for kernel in opkiln.Client().compile_all(graphs)] == [0, 1, 2, 3]
    with pytest.raises(opkiln.GraphError, match="16 MiB"):
        opkiln.Client().compile(AXPY + 3 * padding)


def test_other_threads_run_during_a_launch():
    """The kernel overwrites its input from end to end, and this thread sees that half done."""
    kernel = opkiln.Client().compile("input x: f64[n]; assign x = abs(tan(sin(x))) + 1")
    x = np.zeros(1 << 22)
    seen_half_done = False
    for _ in range(20):
        x[:] = 0
        thread = threading.Thread(target=kernel, args=[x])
        thread.start()
        while thread.is_alive() and not seen_half_done:
            seen_half_done = x[0] != 0 and x[len(x) // 2 - 1] == 0
        thread.join()
        if seen_half_done:
            break
    assert seen_half_done


def test_threads_share_a_client():
    client = opkiln.Client()
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda i: client.compile(f"output y = i32({i})")(), range(12))
    assert list(results) == list(range(12))


def test_a_kernel_can_be_pickled(axpy):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(axpy))(X, X, 2), X)


def test_a_frozen_server_costs_one_deadline(server):
    client = opkiln.Client(timeout=1)
    server.freeze()
    with pytest.raises(opkiln.ServerError, match=f"{server.address} within 1 s"):
        client.compile(AXPY)
    server.thaw()
    client.timeout = 60
    assert not client.compile(AXPY.replace("-", "+")).cache_hit


def test_the_per_user_server_starts_itself(monkeypatch, tmp_path):
    monkeypatch.delenv("OPKILN_SERVER")
    monkeypatch.setenv("OPKILN_HOME", str(tmp_path / ("long " * 30)))
    client = opkiln.Client(local_cache_mib=0)
    try:
        assert not client.compile(AXPY).cache_hit
        subprocess.run(["opkiln", "stop"], check=True)
        assert client.compile(AXPY).cache_hit
    finally:
        subprocess.run(["opkiln", "stop"], check=True)


@pytest.mark.parametrize("text", ["10s", "-1", "nan"])
def test_a_bad_setting_is_named(monkeypatch, text):
    monkeypatch.setenv("OPKILN_TIMEOUT", text)
    with pytest.raises(ValueError, match="OPKILN_TIMEOUT"):
        opkiln.Client()

"""One library's process: `python -m products.libraries NAME TARGET`.

For each line with a case's position, it prints a line of JSON with that case's times.
"""

import functools
import json
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from peers.measure import median_ms, timed

from products.cases import CASES, Case, Product

# Calls and seconds, both of which must be reached.
WARM_UP = (1, 0.01)
MEASURED = (3, 0.06)
# Of a result's norm. It tells another formula from this one, and is no test of accuracy.
TOLERANCES = {"f32": 1e-4, "f16": 5e-3, "bf16": 2e-2}

Call = Callable[[], Any]


def tensors(case: Case, arrays: list[np.ndarray]) -> list[Any]:
    import torch

    dtype = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}[case.dtype]
    return [torch.tensor(array, dtype=dtype) for array in arrays]


def oriented(product: Product, left: Any, right: Any) -> tuple[Any, Any]:
    return (
        left.swapaxes(-1, -2) if product.transposes_left else left,
        right.swapaxes(-1, -2) if product.transposes_right else right,
    )


@functools.cache
def client() -> Any:
    import opkiln

    started = opkiln.Client(local_cache_mib=0)
    started.compile("input x: f32[99]; output y = cos(x)")  # Starts the server and its worker.
    return started


def opkiln_call(case: Case, product: Product, arrays: list[np.ndarray]) -> Call:
    from torch.utils.dlpack import to_dlpack

    a, b, bias = tensors(case, arrays)
    flags = f"transpose_a={product.transposes_left}, transpose_b={product.transposes_right}"
    value = f"matmul(a, b, {flags.lower()})"
    inputs = {"a": a, "b": b}
    if case.has_bias_and_gelu:
        value, inputs = f"gelu({value} + bias)", inputs | {"bias": bias}
    lines = [f"input {name}: {case.dtype}{list(x.shape)}" for name, x in inputs.items()]
    source = "\n".join([*lines, f"output y = {value}"])
    kernel = timed_compile(functools.partial(client().compile, source, target=sys.argv[2]))
    result = a.new_empty(*product.batch, product.rows, product.columns)

    # As the torch.compile back end passes tensors. A tensor's own `__dlpack__` takes microseconds.
    def call() -> Any:
        kernel(*map(to_dlpack, inputs.values()), out=to_dlpack(result))
        return result

    return call


def aten_call(case: Case, product: Product, arrays: list[np.ndarray]) -> Call:
    import torch

    a, b, bias = tensors(case, arrays)
    a, b = oriented(product, a, b)
    result = a.new_empty(*product.batch, product.rows, product.columns)
    if case.has_bias_and_gelu:
        return lambda: torch.ops.aten.gelu_(torch.addmm(bias, a, b, out=result))
    return lambda: torch.matmul(a, b, out=result)


def onednn_call(case: Case, product: Product, arrays: list[np.ndarray]) -> Call | None:
    import torch

    if product.batch or case.dtype != "f32":
        return None  # PyTorch gives no way to the first, and ATen takes oneDNN for the others.
    a, b, bias = tensors(case, arrays)
    a, b = oriented(product, a, b)
    rest = (bias, "gelu", [], "none") if case.has_bias_and_gelu else (None, "none", [], "")
    return lambda: torch.ops.mkldnn._linear_pointwise(a, b.T, *rest)


def openblas_call(case: Case, product: Product, arrays: list[np.ndarray]) -> Call | None:
    if case.dtype != "f32" or case.has_bias_and_gelu:
        return None
    a, b = oriented(product, *arrays[:2])
    result = np.empty((*product.batch, product.rows, product.columns), np.float32)
    return lambda: np.matmul(a, b, out=result)


def inductor_call(case: Case, _product: Product, arrays: list[np.ndarray]) -> Call | None:
    import torch
    from torch.nn import functional

    if not case.has_bias_and_gelu:
        return None
    torch.compiler.reset()
    layer = torch.compile(lambda *xs: functional.gelu(functional.linear(*xs)), mode="max-autotune")
    return functools.partial(layer, *tensors(case, arrays))


def xla_call(case: Case, product: Product, arrays: list[np.ndarray]) -> Call:
    import jax

    def compute(a: Any, b: Any, bias: Any) -> Any:
        y = jax.numpy.matmul(*oriented(product, a, b))
        return jax.nn.gelu(y + bias, approximate=False) if case.has_bias_and_gelu else y

    dtype = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}[case.dtype]
    inputs = [jax.numpy.asarray(array, dtype).block_until_ready() for array in arrays]
    lowered = jax.jit(compute).lower(*inputs)
    compiled = timed_compile(lowered.compile)
    return lambda: compiled(*inputs).block_until_ready()


# Each takes the stored operands and a bias as f32 arrays, and gives a call for the result.
LIBRARIES = {
    "opkiln": opkiln_call,
    "ATen": aten_call,
    "oneDNN": onednn_call,
    "OpenBLAS": openblas_call,
    "Inductor": inductor_call,
    "XLA": xla_call,
}
compile_times: list[float] = []


def timed_compile(compile_now: Call) -> Any:
    milliseconds, compiled = timed(compile_now)
    compile_times.append(milliseconds)
    return compiled


@functools.cache
def noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(1_000_003, np.float32) / 8


def check(case: Case, product: Product, arrays: list[np.ndarray], result: Any) -> None:
    """Of the last row, whose sums are computed without any of the libraries."""
    a, b = oriented(product, *arrays[:2])
    wanted = np.einsum("...k,...kn->...n", a[..., -1, :], b)
    if case.has_bias_and_gelu:
        z = wanted + arrays[2]
        wanted = z * (1 + np.vectorize(math.erf)(z / math.sqrt(2))) / 2
    got = np.array(result[..., -1, :].tolist())
    error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
    if not error <= TOLERANCES[case.dtype]:
        sys.exit(f"{sys.argv[1]} is wrong on {case.name}, by {error:.2g} of the norm")


@functools.lru_cache(maxsize=1)
def prepare(case: Case) -> list[Call] | None:
    compile_times.clear()
    calls = []
    for product in case.products:
        arrays = [np.resize(noise(), shape) for shape in (*product.stored_shapes, product.columns)]
        call = LIBRARIES[sys.argv[1]](case, product, arrays)
        if call is None:
            return None
        check(case, product, arrays, call())
        calls.append(call)
    return calls


def measure(case: Case) -> dict[str, float]:
    calls = prepare(case)
    if calls is None:
        return {}

    def run() -> None:
        for call in calls:
            call()

    median_ms(run, *WARM_UP)
    return {"run_ms": median_ms(run, *MEASURED), "compile_ms": sum(compile_times)}


def main() -> None:
    for line in sys.stdin:
        print(json.dumps(measure(CASES[int(line)])), flush=True)


if __name__ == "__main__":
    main()

"""One library's process: `python -m layers.libraries NAME TARGET`.

For each line with a case's position, it prints a line of JSON with the time of that layer's forward
and backward pass. Both libraries allocate their results.
"""

import functools
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from peers.measure import median_ms
from products.libraries import MEASURED, TOLERANCES, WARM_UP, client
from torch.nn import functional
from torch.utils.dlpack import to_dlpack

from layers.cases import CASES, Attention, Case, Convolution

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}

Call = Callable[[], Sequence[torch.Tensor]]


def launcher(
    statements: str, inputs: dict[str, torch.Tensor], results: Sequence[torch.Tensor]
) -> Call:
    """`results` give the shapes. Tensors are passed as the torch.compile back end passes them."""
    names = {dtype: name for name, dtype in DTYPES.items()} | {torch.int64: "i64"}
    lines = [f"input {name}: {names[x.dtype]}{list(x.shape)}" for name, x in inputs.items()]
    kernel = client().compile("\n".join([*lines, statements]), target=sys.argv[2])

    def call() -> list[torch.Tensor]:
        outputs = [torch.empty_like(like) for like in results]
        kernel(*map(to_dlpack, inputs.values()), out=tuple(map(to_dlpack, outputs)))
        return outputs

    return call


def attention_inputs(case: Attention) -> list[torch.Tensor]:
    """The queries, the keys, the values and the result's gradient."""
    shared = case.key_heads or case.heads
    shapes = [
        (case.batch, n, case.length, case.head_size)
        for n in (case.heads, shared, shared, case.heads)
    ]
    return [torch.randn(shape).to(DTYPES[case.dtype]) for shape in shapes]


def aten_attention(case: Attention) -> list[Call]:
    *operands, dy = attention_inputs(case)
    settings = {"dropout_p": case.dropout, "is_causal": case.is_causal, "enable_gqa": True}

    def call() -> Sequence[torch.Tensor]:
        y = functional.scaled_dot_product_attention(
            *(x.requires_grad_() for x in operands), **settings
        )
        return [y, *torch.autograd.grad(y, operands, dy)]

    return [call]


def opkiln_attention(case: Attention) -> list[Call]:
    q, k, v, dy = attention_inputs(case)
    inputs = {"q": q, "k": k, "v": v, "seed": torch.tensor(1)}
    causal = settings = f"causal={str(case.is_causal).lower()}"
    if case.dropout:
        draws = f"random_bits(seed, {[*q.shape[:-1], case.length]})"
        settings += (
            f", dropout=f32({draws} >= {int(case.dropout * 2**32)}) * {1 / (1 - case.dropout)}"
        )
    forward = launcher(
        f"output y = attention(q, k, v, {settings});"
        f"output sums = attention_log_sum_exp(q, k, {causal})",
        inputs,
        [q, torch.empty(q.shape[:-1])],
    )
    y, sums = forward()
    backward = launcher(
        f"dq, dk, dv, unused = attention_grad(q, k, v, dy, y=y, log_sum_exp=sums, {settings});"
        "output dq; output dk; output dv",
        inputs | {"dy": dy, "y": y, "sums": sums},
        [q, k, v],
    )
    return [lambda: [forward()[0], *backward()]]


def convolution_inputs(case: Convolution) -> list[torch.Tensor]:
    """The image, the filter and the result's gradient."""
    return [
        torch.randn(case.batch, case.inputs, *case.sizes),
        torch.randn(case.outputs, case.inputs // case.groups, *[case.taps] * len(case.sizes)),
        torch.randn(case.batch, case.outputs, *case.output_sizes),
    ]


def channels_last(x: torch.Tensor) -> torch.Tensor:
    return x.movedim(1, -1).contiguous()


def aten_convolution(case: Convolution) -> list[Call]:
    """With plain tensors, with the images' channels last, and with the filter's too."""
    rank = len(case.sizes)
    steps = ([n] * rank for n in (case.stride, case.padding, case.dilation))
    settings = (*steps, False, [0] * rank, case.groups)
    wanted = [case.has_input_gradient, True, False]

    def call(x: torch.Tensor, w: torch.Tensor, dy: torch.Tensor) -> Sequence[torch.Tensor]:
        y = torch.ops.aten.convolution(x, w, None, *settings)
        dx, dw, _ = torch.ops.aten.convolution_backward(dy, x, w, None, *settings, wanted)
        return [y, dw, dx] if case.has_input_gradient else [y, dw]

    plain = convolution_inputs(case)
    x, w, dy = (channels_last(tensor).movedim(-1, 1) for tensor in plain)
    return [functools.partial(call, *tensors) for tensors in (plain, (x, plain[1], dy), (x, w, dy))]


def opkiln_convolution(case: Convolution) -> list[Call]:
    """As under torch.compile: the images have their channels last, and the filter is plain."""
    x, w, dy = convolution_inputs(case)
    x, dy = channels_last(x), channels_last(dy)
    rank = x.dim()
    order, back = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
    settings = (
        f"strides={case.stride}, padding={case.padding}, dilations={case.dilation}, "
        f"groups={case.groups}, channels_last=true"
    )
    filter_ = f"transpose(w, {order})"
    forward = launcher(f"output y = conv(x, {filter_}, {settings})", {"x": x, "w": w}, [dy])
    gradients = f"output dw = transpose(conv_weight_grad(x, dy, {case.taps}, {settings}), {back})"
    if case.has_input_gradient:
        span = case.dilation * (case.taps - 1) + 1
        rest = [(n + 2 * case.padding - span) % case.stride for n in case.sizes]
        gradients += (
            f"; output dx = conv_transpose(dy, {filter_}, output_padding={rest}, {settings})"
        )
    backward = launcher(
        gradients, {"x": x, "w": w, "dy": dy}, [w, x][: 1 + case.has_input_gradient]
    )

    def call() -> Sequence[torch.Tensor]:
        (y,), (dw, *dx) = forward(), backward()
        return [y.movedim(-1, 1), dw, *(image.movedim(-1, 1) for image in dx)]

    return [call]


LIBRARIES: dict[str, dict[type, Callable[[Any], list[Call]]]] = {
    "opkiln": {Attention: opkiln_attention, Convolution: opkiln_convolution},
    "ATen": {Attention: aten_attention, Convolution: aten_convolution},
}


def ways_to_run(library: str, case: Case) -> list[Call]:
    torch.manual_seed(0)
    return LIBRARIES[library][type(case)](case)


def check(case: Case, call: Call) -> None:
    """Against ATen. With dropout the masks differ, which leaves a third of the norm."""
    is_attention = isinstance(case, Attention)
    tolerance = (
        0.6 if is_attention and case.dropout else TOLERANCES[case.dtype if is_attention else "f32"]
    )
    for got, wanted in zip(call(), ways_to_run("ATen", case)[0](), strict=True):
        error = (got.float() - wanted.float()).norm() / wanted.float().norm()
        if not error <= tolerance:
            sys.exit(f"opkiln is wrong on {case.name}, by {error:.2g} of the norm")


@functools.lru_cache(maxsize=1)
def prepare(case: Case) -> list[Call]:
    calls = ways_to_run(sys.argv[1], case)
    if sys.argv[1] == "opkiln":
        check(case, calls[0])
    return calls


def fastest_ms(calls: list[Call]) -> float:
    times = []
    for call in calls:
        median_ms(call, *WARM_UP)
        times.append(median_ms(call, *MEASURED))
    return min(times)


def main() -> None:
    for line in sys.stdin:
        print(json.dumps({"run_ms": fastest_ms(prepare(CASES[int(line)]))}), flush=True)


if __name__ == "__main__":
    main()

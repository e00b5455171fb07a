"""A graph as one of MindSpore's custom operators."""

import hashlib
from collections.abc import Callable
from typing import Any

from opkiln import relay
from opkiln.client import Client
from opkiln.errors import Error, GraphError
from opkiln.mindspore.job_folder import job_folder
from opkiln.request import Source
from opkiln.value import LONG_DTYPE_NAMES


def custom(
    source: Source,
    *,
    bprop: Callable[..., Any] | None = None,
    out_shape: Callable[..., Any] | None = None,
    client: Client | None = None,
) -> Any:
    """Compiles a graph, and returns it as a `mindspore.ops.Custom`.

    `bprop` and `out_shape` are as there. Only a graph with dynamic outputs needs `out_shape`.
    """
    import mindspore

    (kernel,) = (client or Client()).fetch([source])
    if isinstance(kernel, Error):
        raise kernel
    if any(x.assigned for x in kernel.inputs):
        raise GraphError("a custom operator of MindSpore's cannot assign to its inputs")
    if out_shape is None and any(-1 in y.shape for y in kernel.outputs):
        raise GraphError("an output's shape is dynamic, so `out_shape` must compute it")

    arguments = [(x.name, x.slot) for x in (*kernel.inputs, *kernel.outputs)]
    # Graphs that share a kernel may still order their tensors differently.
    function = (
        f"opkiln_{hashlib.sha256(repr((kernel.digest, arguments)).encode()).hexdigest()[:16]}"
    )
    path = job_folder() / f"{function}.so"
    if not path.exists():
        path.write_bytes(relay.make_library(kernel.artifact, function, arguments))

    shapes = tuple(y.shape for y in kernel.outputs)
    dtypes = tuple(getattr(mindspore, LONG_DTYPE_NAMES[y.dtype]) for y in kernel.outputs)
    is_single = len(shapes) == 1
    return mindspore.ops.Custom(
        f"{path}:{function}_aot",
        out_shape or (lambda *_: shapes[0] if is_single else shapes),
        lambda *_: dtypes[0] if is_single else dtypes,
        "aot",
        bprop=bprop,
    )

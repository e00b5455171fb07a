"""PyTorch's own samples, forward and backward, against eager mode.

By default each operator gets a few samples in two dtypes. `--all-samples` runs them all.
"""

import itertools
import random

import pytest
import torch
from comparison import compile_graph
from torch._functorch.aot_autograd import aot_function
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

import opkiln.torch
from opkiln.torch.decompositions import decompositions
from opkiln.torch.embedding_bag import embedding_bag
from opkiln.torch.lowering.call import LOWERINGS
from opkiln.torch.lowering.products import LEFT_TO_ATEN
from opkiln.torch.resize import interpolate
from opkiln.torch.split import split_passes

FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
OTHERS = (torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool)
SAMPLES_PER_GRAPH = 12
QUICK_SAMPLES = 4

# Those whose own name is not that of an ATen operator in the tables.
COMPOSITES = """
    __getitem__ __rpow__ __rmod__ __rsub__ contiguous float half log_softmax long softmax to
    nn.functional.batch_norm nn.functional.cross_entropy nn.functional.group_norm
    nn.functional.instance_norm nn.functional.layer_norm nn.functional.logsigmoid
    nn.functional.nll_loss nn.functional.pad nn.functional.relu6 nn.functional.rms_norm
    _native_batch_norm_legit native_batch_norm matmul nn.functional.linear
    nn.functional.conv1d nn.functional.conv2d nn.functional.conv3d nn.functional.conv_transpose1d
    nn.functional.conv_transpose2d nn.functional.conv_transpose3d
    nn.functional.scaled_dot_product_attention nn.functional.unfold chunk nn.functional.prelu
    nn.functional.avg_pool1d nn.functional.max_pool1d nn.functional.max_pool2d
    nn.functional.max_pool3d nn.functional.adaptive_avg_pool1d nn.functional.adaptive_avg_pool2d
    nn.functional.adaptive_avg_pool3d nn.functional.adaptive_max_pool1d
"""
# These are traced as other functions, which takes Dynamo's graph.
SUBSTITUTES = {
    "nn.functional.interpolate": interpolate,
    "nn.functional.embedding_bag": embedding_bag,
}
# What may stay with ATen in every sample of an operator, and why.
NEVER_FUSED = {
    "it convolves integers, or mixes dtypes": "convolution",
    "opkiln has no such operator": "_upsample_inter_area2d empty_like isneginf isposinf round",
    "an integer power needs a small constant exponent": "pow",
    "its result has gaps in memory": "slice_scatter",
    "its indices cover only a part of the other axes": "scatter scatter_add scatter_reduce",
    "it averages integers": "avg_pool2d avg_pool3d",
    "it interpolates integers": "resize",
    "it picks no elements": "index _unsafe_index_put",
}
CLAIMED = {op.overloadpacket.__name__ for op in (*LOWERINGS, *decompositions(False))}


def is_claimed(op):
    short = op.name.removeprefix("nn.functional.").replace(".", "_")
    return (short in CLAIMED and "empty" not in short) or op.name in (
        *COMPOSITES.split(),
        *SUBSTITUTES,
    )


def pytest_generate_tests(metafunc):
    if "op" not in metafunc.fixturenames:
        return
    cases = {}
    for op in filter(is_claimed, op_db):
        choice = random.Random(op.full_name).choice
        for family in (FLOATS, OTHERS):
            dtypes = [dtype for dtype in family if op.supports_dtype(dtype, "cpu")]
            if dtypes and not metafunc.config.getoption("all_samples"):
                dtypes = [choice(dtypes)]
            cases |= {f"{op.full_name}-{str(dtype)[6:]}": (op, dtype) for dtype in dtypes}
    metafunc.parametrize(("op", "dtype"), cases.values(), ids=cases)


class Sample:
    def __init__(self, op, sample):
        self.op = op
        self.text = sample.summary()
        self.leaves, self.structure = pytree.tree_flatten(
            (sample.input, sample.args, sample.kwargs)
        )

    def tensors(self, widen=False):
        """Fresh ones with the same strides, since an operator may write to some."""

        def copy(x):
            if widen and x.is_floating_point():
                return x.detach().double().clone().requires_grad_(x.requires_grad)
            storage = x.untyped_storage().clone()
            fresh = x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())
            return fresh.requires_grad_(x.requires_grad)

        return [copy(x) for x in self.leaves if isinstance(x, torch.Tensor)]

    def __call__(self, tensors):
        given = iter(tensors)
        leaves = [next(given) if isinstance(x, torch.Tensor) else x for x in self.leaves]
        first, args, kwargs = pytree.tree_unflatten(leaves, self.structure)
        function = SUBSTITUTES.get(self.op.name, self.op)
        if function is embedding_bag:  # OpInfo passes the table first.
            first, args = args[0], (first, *args[1:])
        # A copy, so that a view is computed by a kernel too.
        return [y.clone() for y in pytree.tree_leaves(function(first, *args, **kwargs))]


def outcomes(function, inputs):
    """For each sample: its results, its inputs as they are afterwards, and their gradients."""
    results = function(inputs)
    roots = [y for y in itertools.chain(*results) if y.requires_grad]
    # Few values, which every dtype holds exactly.
    seeds = [(torch.arange(y.numel()) % 5 - 1.5).reshape(y.shape).to(y.dtype) for y in roots]
    if roots:
        torch.autograd.backward(roots, seeds)
    return [
        [*ys, *xs, *(torch.zeros_like(x) if x.grad is None else x.grad for x in xs)]
        for ys, xs in zip(results, inputs, strict=True)
    ]


def eager_outcome(sample, widen=False):
    return outcomes(lambda inputs: [sample(inputs[0])], [sample.tensors(widen)])[0]


def samples_of(op, dtype):
    """Those that eager mode takes, each also with gaps between its elements."""
    grad = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    for given in op.sample_inputs("cpu", dtype, requires_grad=grad and dtype.is_floating_point):
        tensors = pytree.tree_leaves((given.input, given.args, given.kwargs))
        # A mask makes sizes depend on data, which this way of tracing refuses.
        indices = pytree.tree_leaves(given.args[:1])
        is_masked = any(getattr(x, "dtype", None) == torch.bool for x in indices)
        if is_masked and op.name in ("index_put", "__getitem__"):
            continue
        # So does PyTorch's gradient of a tensor that fills.
        if op.name == "index_fill" and getattr(given.args[2], "requires_grad", False):
            continue
        # The masks of dropout differ, and have tests of their own.
        if given.kwargs.get("dropout_p"):
            continue
        has_tensors = any(isinstance(x, torch.Tensor) for x in tensors)
        for variant in (given, given.noncontiguous()) if has_tensors else (given,):
            sample = Sample(op, variant)
            try:
                yield sample, eager_outcome(sample)
            except (RuntimeError, TypeError):
                continue


def assert_agrees(sample, position, ours, eager):
    """Within PyTorch's default tolerance, or else no further from the f64 result than eager is."""
    try:
        torch.testing.assert_close(ours, eager, equal_nan=True)
    except AssertionError as error:
        message = f"value {position} of {sample.text}: {error}"
        if not ours.is_floating_point() or (ours.shape, ours.dtype) != (eager.shape, eager.dtype):
            pytest.fail(message)
        exact = eager_outcome(sample, widen=True)[position].double()
        is_finite = exact.isfinite() & eager.isfinite()
        eager_error = torch.where(is_finite, eager - exact, 0).abs().max().item()
        rtol, atol = torch.testing._comparison.default_tolerances(ours.dtype)
        near_exact = torch.isclose(ours.double(), exact, rtol, atol + eager_error, equal_nan=True)
        near_eager = torch.isclose(ours, eager, rtol, atol, equal_nan=True)
        assert (near_exact | near_eager).all(), message


def test_agrees_with_eager(op, dtype, request):
    cases = list(samples_of(op, dtype))
    if not request.config.getoption("all_samples"):
        cases = random.Random(op.full_name).sample(cases, min(len(cases), QUICK_SAMPLES))
    for first in range(0, len(cases), SAMPLES_PER_GRAPH):
        samples, expected = zip(*cases[first : first + SAMPLES_PER_GRAPH], strict=True)
        compiled = aot_function(
            lambda inputs, samples=samples: [s(x) for s, x in zip(samples, inputs, strict=True)],
            compile_graph,
            partition_fn=split_passes,
            decompositions=decompositions(False),
            keep_inference_input_mutations=True,
        )
        found = outcomes(compiled, [sample.tensors() for sample in samples])
        for sample, ours, eager in zip(samples, found, expected, strict=True):
            for position, pair in enumerate(zip(ours, eager, strict=True)):
                assert_agrees(sample, position, *pair)
    assert_kernels_ran(len(cases))


def assert_kernels_ran(samples):
    """Every result is cloned by a kernel, so it is what stayed with ATen that tells."""
    report = opkiln.torch.report()
    assert samples > 0
    assert report.regions > 0
    for row in report.rows:
        is_expected = row.operator.split(".")[1] in NEVER_FUSED.get(row.reason, "").split()
        is_expected |= row.reason in LEFT_TO_ATEN
        assert row.is_fused or is_expected or row.nodes < samples, report


def test_the_operators_are_found():
    assert sum(map(is_claimed, op_db)) >= 170

"""torch.compile against eager mode, on seeded random programs.

`--programs N` and `--first-program SEED` run others, or more.
"""

import pytest
import torch
from random_programs import Program

import opkiln.torch

PER_TEST = 10
# What PyTorch's own tracing declines in so many words, under every back end.
PYTORCHS_REFUSALS = [
    "encountered a tensor being mutated that has internal overlap",
    "encountered a mutation on a view chain",
    "as_strided_scatter is currently only supported for contiguous inputs",
]


def pytest_generate_tests(metafunc):
    first, count = map(metafunc.config.getoption, ("first_program", "programs"))
    starts = range(first, first + count, PER_TEST)
    metafunc.parametrize("seeds", [range(s, first + count)[:PER_TEST] for s in starts], ids=str)


def observe(function, program, call):
    arguments, bases, leaves = call.make(program.inputs)
    results = function(*arguments)
    memories = [x.untyped_storage().data_ptr() for x in (*results, *arguments) if x.numel() > 0]
    seen = {
        "values": [y.detach().clone() for y in results],
        # On an axis of one element, eager mode's stride depends on the path through ATen.
        "strides": [
            [stride for n, stride in zip(y.shape, y.stride(), strict=True) if n > 1 and y.numel()]
            for y in results
        ],
        "aliases": [memories.index(memory) for memory in memories],
        "need gradients": [y.requires_grad for y in results],
        "inputs afterwards": [x.detach().clone() for x in bases],
    }
    if roots := [y for y in (*results, *bases) if y.requires_grad]:
        weights = [(torch.arange(y.numel()) % 5 - 1.5).view(y.shape).to(y.dtype) for y in roots]
        torch.autograd.backward(roots, weights)
    seen["gradients"] = [torch.zeros_like(x) if x.grad is None else x.grad for x in leaves]
    return seen


def traced_strides(program, number):
    traced = torch.compile(program.function(), backend="aot_eager", dynamic=program.dynamic)
    return observe(traced, program, program.calls[number])["strides"]


def compare(program):
    """Returns how many calls eager mode could make, and so were compared."""
    torch.compiler.reset()
    eager = program.function()
    ours = torch.compile(program.function(), backend="opkiln", dynamic=program.dynamic)
    dtypes = [str(given.dtype) for given in program.inputs]
    has_halves = any(word in program.source + str(dtypes) for word in ("half", "float16"))
    tolerance = 0.05 if has_halves else 1e-5 if program.is_exact else 2e-4
    compared = 0
    for number, call in enumerate(program.calls):
        try:
            expected = observe(eager, program, call)
        except (RuntimeError, IndexError, ValueError):
            continue
        found = observe(ours, program, call)
        for what, wanted in expected.items():
            message = f"call {number}, {what}"
            if what in ("values", "inputs afterwards", "gradients"):
                torch.testing.assert_close(
                    found[what],
                    wanted,
                    rtol=tolerance,
                    atol=tolerance,
                    equal_nan=True,
                    msg=lambda text, message=message: f"{message}: {text}",
                )
            elif what == "strides" and found[what] != wanted:
                # Tracing itself changes the layout that a few operators leave, such as `cumsum_`.
                assert found[what] == traced_strides(program, number), message
            else:
                assert found[what] == wanted, message
        compared += 1
    return compared


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_agrees_with_eager(seeds):
    compared, failures = 0, []
    for seed in seeds:
        program = Program(seed)
        try:
            compared += compare(program)
        except Exception as error:
            if any(refusal in str(error) for refusal in PYTORCHS_REFUSALS):
                continue
            failures.append(f"seed {seed}: {type(error).__name__}: {str(error)[:600]}\n{program}")
    assert not failures, "\n\n".join(failures)
    assert compared >= len(seeds)
    assert opkiln.torch.report().regions > 0

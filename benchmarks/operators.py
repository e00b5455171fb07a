"""Times the operators of examples/python/operators.py, forward and backward, in one process."""

import runpy
import sys
from pathlib import Path

from eager import medians_ms, step_of

EXAMPLES = Path(__file__).resolve().parents[1] / "examples/python/operators.py"
TOKENS = 2048


def arguments_of(name, dtype):
    """The sizes of a decoder with a width of 1,024, 16 heads and 32,000 words."""
    import torch

    def leaf(*shape):
        return torch.randn(shape, dtype=dtype, requires_grad=True)

    if name == "add_rms_norm":
        return leaf(TOKENS, 1024), leaf(TOKENS, 1024), leaf(1024)
    if name == "rope":
        return leaf(4, 16, TOKENS // 4, 64), *torch.randn(2, TOKENS // 4, 32, dtype=dtype)
    if name == "swiglu":
        return leaf(TOKENS, 2816), leaf(TOKENS, 2816)
    if name == "cross_entropy":
        return leaf(TOKENS // 4, 32000), torch.randint(32000, (TOKENS // 4,))
    return leaf(2816, 1024), torch.full((2816, 1), 0.02, dtype=dtype, requires_grad=True)


def measure_operators(words):
    import torch

    import opkiln.torch

    found = []
    for formula in runpy.run_path(str(EXAMPLES))["FORMULAS"]:
        for dtype in (torch.float32, torch.bfloat16):
            name = f"{formula.__name__}, {str(dtype).removeprefix('torch.')}"
            if words and not any(word in name for word in words):
                continue
            print(name, file=sys.stderr)
            torch.compiler.reset()
            inputs = arguments_of(formula.__name__, dtype)
            functions = {
                "eager": formula,
                "inductor": torch.compile(formula, dynamic=False, fullgraph=True),
                "opkiln": opkiln.torch.operator(formula),
            }
            steps = {who: step_of(function, inputs) for who, function in functions.items()}
            found.append({"name": name, "ms": medians_ms(steps, seconds=0.5)})
    return found

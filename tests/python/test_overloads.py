"""The overloads that no OpInfo sample reaches."""

import pytest
import torch
from comparison import check

aten = torch.ops.aten
FLOATS = (torch.float32, torch.float16, torch.bfloat16)
SIGNED = (torch.int64, torch.int8)
NUMBERS = (*FLOATS, *SIGNED)

CASES = {
    "shifts": (lambda x: (x << 2, x >> 1), (*SIGNED, torch.uint8)),
    "bits": (lambda x: (x & 5, x | 5, x ^ 5), (*SIGNED, torch.uint8, torch.bool)),
    "clamps": (lambda x: (x.clamp(-2, 3), x.clamp_min(-2), x.clamp_max(3)), NUMBERS),
    "quotients": (
        lambda x: [aten.div.Scalar_mode(x, -3, rounding_mode=mode) for mode in ("floor", "trunc")],
        NUMBERS,
    ),
    "remainders": (lambda x: (x.fmod(-3), x % -3, torch.remainder(7, x * 2 + 1)), NUMBERS),
    "comparison": (lambda x: x <= 1, (*NUMBERS, torch.bool)),
    "power": (lambda x: torch.pow(1.5, x), FLOATS),
    "fill": (lambda x: (x + 1).fill_(torch.ones((), dtype=x.dtype) * 3), NUMBERS),
    "masked softmax": (lambda x: aten._safe_softmax(x.masked_fill(x < 4, -torch.inf), -1), FLOATS),
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name, (_, dtypes) in CASES.items() for dtype in dtypes],
    ids=str,
)
def test_agrees_with_eager(name, dtype):
    x = torch.arange(-12, 12).reshape(4, 6).to(dtype)
    function = CASES[name][0]
    assert check(lambda *xs: [function(x) for x in xs], x, x[:, ::2], x[:0]).fused_share == 1

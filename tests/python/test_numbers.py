"""Extreme values, signed zeros, numbers that do not fit, and bad indices."""

import re

import pytest
import torch
import torch.nn.functional as nn_functional
from comparison import assert_same, compiled

import opkiln
import opkiln.torch


@pytest.mark.parametrize("scale", [1e25, 1e-25, 3e18, 1e33])
@pytest.mark.parametrize(
    "function",
    [torch.std, torch.var, lambda x: x.std(0), lambda x: torch.var_mean(x, 1, correction=0)],
)
def test_deviations_of_very_large_and_very_small_values(function, scale):
    x = (torch.randn(30, 200) + 2) * scale
    torch.testing.assert_close(compiled(function)(x), function(x), rtol=1e-5, atol=0)
    assert opkiln.torch.report().fused_share == 1


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize("length", [0, 1])
def test_a_variance_without_freedom(length):
    assert_same(compiled(torch.var), torch.var, torch.ones(length), equal_nan=True)


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_zeros_keep_their_sign(needs_gradient):
    def function(x):
        padded = [nn_functional.pad(x, (1, 1), value=zero) for zero in (0.0, -0.0)]
        filled = [torch.full_like(x, zero) + x * zero for zero in (0.0, -0.0)]
        return torch.cat([*padded, *filled, x.masked_fill(x > 0, -0.0)])

    x = torch.ones(3, requires_grad=needs_gradient)
    assert compiled(function)(x).signbit().equal(function(x).signbit())


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (RuntimeError, OverflowError) as error:
        assert re.search("overflow|representable range", str(error), re.IGNORECASE), error
        return None


USES = {
    "masked_fill": lambda x, n: x.masked_fill(x > 0, n) + 1,
    "masked_fill by a tensor": lambda x, n: x.masked_fill(x > 0, torch.tensor(n)),
    "pad": lambda x, n: nn_functional.pad(x, (1, 0), value=n),
    "fill": lambda x, n: x.clone().fill_(n) + x,
    "full": lambda x, n: x + torch.full_like(x, n),
    "where": lambda x, n: torch.where(x > 0, x, n),
    "clamp": lambda x, n: x.clamp(min=n),
    "alpha": lambda x, n: x.add(x, alpha=n),
    "threshold": lambda x, n: nn_functional.threshold(x, 0, n),
    "sum": lambda x, n: x + n,
    "comparison": lambda x, n: x > n,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize(
    ("dtype", "numbers"),
    [
        (torch.float16, [-1e9, 70000]),
        (torch.float32, [1e300]),
        (torch.int8, [3, 4, 300, 5]),  # Dynamo takes the second and later ones as arguments.
        (torch.uint8, [-1, -300]),
    ],
)
def test_a_number_that_does_not_fit_does_what_it_does_in_eager_mode(use, dtype, numbers):
    x, ours = torch.tensor([0, 1, 2], dtype=dtype), torch.compile(use, backend="opkiln")
    for number in numbers:
        expected = outcome(use, x, number)
        torch.testing.assert_close(outcome(ours, x, number), expected, equal_nan=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: x[i] + 1,
        lambda x, i: x.index_put_((i,), x[:2] * 2),
        lambda x, i: x.add_(x[i].sum()),
        lambda x, i: x.gather(1, i[None]),
        lambda x, i: nn_functional.cross_entropy(x[:2], i),
    ],
)
def test_a_bad_index_is_an_index_error_and_a_kernel_error(function):
    with pytest.raises(IndexError) as raised:
        compiled(function)(torch.ones(4, 3), torch.tensor([1, 7]))
    assert isinstance(raised.value, opkiln.KernelError)


def test_a_division_by_zero_is_no_index_error():
    with pytest.raises(opkiln.KernelError, match="ZeroDivisionError") as raised:
        compiled(lambda x: 1 // x + 1)(torch.tensor([0]))
    assert not isinstance(raised.value, IndexError)

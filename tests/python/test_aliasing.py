"""Inputs that share memory or start inside their storage, which Dynamo has no guards for."""

import pytest
import torch
from comparison import check, compiled, leaf

import opkiln.torch


def assert_same_on(function, arrangements, dynamic=None):
    """Each arrangement makes the arguments from one tensor. Later ones reuse the first's trace."""
    ours = compiled(function, dynamic=dynamic)
    for arrange in arrangements:
        seen = []
        for candidate in (ours, function):
            memory = torch.arange(40.0)
            seen.append((candidate(*arrange(memory)), memory))
        torch.testing.assert_close(*seen)


def write_then_read(a, b):
    a.mul_(2)
    return b + 1


def read_in_a_product(a, b):
    a.add_(1)
    return b @ b


def write_both(a, b):
    a.add_(1)
    b.mul_(3)
    return a.sum()


PAIRS = [
    lambda x: (x[:4].clone(), x[4:8].clone()),
    lambda x: (x[:4], x[2:6]),
    lambda x: (x[3:7], x[:4]),
    lambda x: (x[:4], x[:4]),
    lambda x: (x[:4], torch.from_numpy(x.numpy()[1:5])),
    lambda x: (x[:4], x[4:8]),
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("first", [0, 1, 5], ids=["separate", "overlapping", "neighbours"])
@pytest.mark.parametrize("function", [write_then_read, read_in_a_product, write_both])
def test_later_calls_may_alias_differently(function, first, dynamic):
    assert_same_on(function, [PAIRS[first], *PAIRS], dynamic)


def test_neighbours_in_one_buffer_stay_fused_and_overlap_is_reported():
    assert_same_on(write_both, [PAIRS[5], PAIRS[0]])
    assert opkiln.torch.report().fused_share == 1
    assert_same_on(write_both, [PAIRS[1]])
    assert "memory that has another use" in str(opkiln.torch.report())


def strided_after_a_write(x):
    x.mul_(2)
    return x.as_strided((2, 2), (3, 1), 5) + 1


def strided_from_its_own_offset(x):
    x.add_(1)
    return x.as_strided((3,), (4,)) * 2


def clear_the_diagonal(x):
    x.mul_(2)
    x.fill_diagonal_(0)


def only_strided(x):
    return x.as_strided((4,), (2,), 3) * 2, x.as_strided((2,), (1,)) * 2


def strided_after_a_scatter(x):
    return torch.select_scatter(x, x[0] * 2, 0, 1).as_strided((3,), (1,), 1) + 1


def return_a_view(x):
    return x.neg_()[1:].t()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("first", [0, 1], ids=["own storage", "offset"])
@pytest.mark.parametrize(
    "function",
    [
        strided_after_a_write,
        strided_from_its_own_offset,
        clear_the_diagonal,
        only_strided,
        strided_after_a_scatter,
        return_a_view,
    ],
)
def test_an_input_may_start_inside_its_storage(function, first, dynamic):
    inputs = [
        lambda x: (x[:16].view(4, 4).clone(),),
        lambda x: (x[3:19].view(4, 4),),
        lambda x: (x[20:36].view(4, 4),),
        lambda x: (x[:16].view(4, 4),),
    ]
    assert_same_on(function, [inputs[first], *inputs], dynamic)


def clear_through_an_expanded_view(x):
    wide = x[None].expand(2, *x.shape)
    wide[0].zero_()
    return wide + 1


def write_a_row(x):
    x[0].mul_(-1)
    return x + 1


def test_writes_to_elements_that_repeat():
    assert_same_on(clear_through_an_expanded_view, [lambda x: (x,)])
    assert_same_on(write_a_row, [lambda x: (x.expand(3, 40),), lambda x: (x.unfold(0, 4, 2),)])


def test_a_written_tensor_may_be_expanded_afterwards():
    def function(x):
        mask = torch.zeros(40)
        mask[3:] = 1
        return mask[None].expand(2, 40) * x

    assert_same_on(function, [lambda x: (x,)])
    assert opkiln.torch.report().fused_share == 1


@pytest.mark.parametrize("view", [torch.t, lambda y: y[1], lambda y: y[1:].diagonal()])
def test_a_view_is_returned_with_its_detached_twin(view):
    def function(x):
        y = view(x.sin())
        return y.detach(), y, y.detach()

    assert check(function, leaf(4, 4)).fused_share == 1

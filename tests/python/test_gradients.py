"""Gradients are eager mode's, or there is an error. None is silently wrong or dropped."""

import numpy as np
import pytest
import torch
import torch.nn.functional as nn_functional
from comparison import assert_same, check, compiled, leaf
from torch.autograd import forward_ad
from torch.autograd.functional import jacobian

import opkiln
import opkiln.torch


def running_average(w, b):
    y = w * (b * 2)
    b.add_(1)
    return y


def through_a_view(w, b):
    y = w.t() * (b.t() - 1).exp()
    b.mul_(0.5).add_(w.detach())
    return y


def before_and_after(w, b):
    y = (w @ (b + 1)).sin()
    b[0] = 5
    return y * (w * (b * 3))


def under_no_grad(w, b):
    y = (w * 2).tanh() * (b * 2)
    with torch.no_grad():
        w.sub_(1)
        b.zero_()
    return y


@pytest.mark.parametrize("budget", [0, 0.5, 1])
@pytest.mark.parametrize("arrange", [lambda b: b[:, :3].clone(), lambda b: b[:, 1::2].t()])
@pytest.mark.parametrize(
    "function", [running_average, through_a_view, before_and_after, under_no_grad]
)
def test_the_backward_pass_sees_an_input_as_it_was_before_a_write(function, arrange, budget):
    with torch._functorch.config.patch(activation_memory_budget=budget):
        assert check(function, leaf(3, 3), arrange(torch.randn(3, 6))).regions >= 2


@pytest.mark.parametrize("budget", [0, 1])
def test_a_written_input_may_need_a_gradient_itself(budget):
    def outer(function):
        return lambda w, b: function(w, b * 1)

    with torch._functorch.config.patch(activation_memory_budget=budget):
        assert_same(outer(compiled(running_average)), outer(running_average), leaf(4), leaf(4))


@pytest.mark.parametrize("eager_random", [False, True])
@pytest.mark.parametrize("budget", [0, 0.01, 0.3])
@pytest.mark.parametrize(
    "noisy",
    [
        lambda x: nn_functional.dropout(x, 0.5),
        lambda x: x * torch.rand_like(x),
        lambda x: x * torch.randn(x.shape).exp() * torch.bernoulli(torch.full_like(x, 0.5)),
    ],
)
def test_no_memory_budget_draws_random_numbers_again(noisy, budget, eager_random):
    x = torch.ones(1000, requires_grad=True)
    with torch._functorch.config.patch(activation_memory_budget=budget):
        y = compiled(lambda x: noisy(noisy(x)), eager_random=eager_random)(x)
    y.sum().backward()
    assert 0 < y.std() < torch.inf
    torch.testing.assert_close(x.grad, y.detach())


def test_nor_does_a_budget_that_the_model_sets():
    annotate = getattr(torch.autograd.graph, "region_activation_memory_budget", None)
    if annotate is None:
        pytest.skip("this PyTorch has no such annotation")

    def function(x):
        with annotate(0.0):
            return nn_functional.dropout(x, 0.5)

    x = torch.ones(1000, requires_grad=True)
    y = compiled(function)(x)
    y.sum().backward()
    torch.testing.assert_close(x.grad, y.detach())


@pytest.mark.parametrize("shape", [(), (1,), (5,)])
@pytest.mark.parametrize("negate", [lambda z: z.conj().imag, lambda z: torch._neg_view(z.imag * 1)])
def test_an_incoming_gradient_may_be_lazily_negated(negate, shape):
    gradient, x = negate(torch.randn(shape, dtype=torch.complex64)), leaf(*shape)
    assert gradient.is_neg()
    compiled(lambda x: x.sin() * 2)(x).backward(gradient)
    torch.testing.assert_close(x.grad, gradient * 2 * x.cos())


def test_an_input_may_be_lazily_negated():
    ours, x = compiled(lambda x: x.exp() + 1), torch.randn(5)
    for given in (x, torch._neg_view(x)):
        torch.testing.assert_close(ours(given), given.exp() + 1)


def test_a_dual_tensor_keeps_its_tangent_after_a_plain_call():
    ours, x, tangent = compiled(lambda x: x.sin() * 2), torch.randn(5), torch.randn(5)
    ours(x)
    with forward_ad.dual_level():
        y = forward_ad.unpack_dual(ours(forward_ad.make_dual(x, tangent)))
    torch.testing.assert_close(y.tangent, tangent * 2 * x.cos())
    assert "forward-mode" in str(opkiln.torch.report())


def test_the_zero_gradient_of_sgn():
    assert check(lambda x: x.sgn() * x + x.sgn(), leaf(6)).fused_share == 1
    check(lambda x: x.sgn(), leaf(6))
    ours = compiled(lambda x: x.tanh() * 3)
    assert_same(lambda x: ours(x).sgn(), lambda x: (x.tanh() * 3).sgn(), leaf(6))


def test_batched_gradients():
    def function(x):
        return (x.exp() * 2).softmax(0)

    x = torch.randn(4)
    torch.testing.assert_close(
        jacobian(compiled(function), x, vectorize=True), jacobian(function, x)
    )


def test_a_plain_kernel_drops_no_gradient():
    kernel, a = opkiln.Client().compile("input x: f32[n]; output y = x * 2"), leaf(3)
    for call in (lambda: kernel(a), lambda: kernel(a.detach(), out=a * 1)):
        with pytest.raises(RuntimeError, match=r"requires a gradient.*detach") as raised:
            call()
        assert isinstance(raised.value, opkiln.ArgumentError)
    with torch.no_grad():
        torch.testing.assert_close(kernel(a), a * 2)
    with forward_ad.dual_level(), pytest.raises(opkiln.GradientError, match="tangent"):
        kernel(forward_ad.make_dual(a.detach(), torch.ones(3)))
    with pytest.raises(opkiln.ArgumentError, match="resolve_neg"):
        kernel(torch._neg_view(a.detach()))


def test_autograd_sees_what_a_plain_kernel_writes():
    kernel = opkiln.Client().compile("input x, z: f32[3]; assign x = x + 1; output y = z * 2")
    x, z, y = torch.ones(3), torch.ones(3), torch.ones(3)
    products = [(leaf(3) * saved).sum() for saved in (x, z, y)]
    kernel(x, z, out=y)
    products[1].backward()
    for product in (products[0], products[2]):
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            product.backward()
    with torch.inference_mode():
        kernel(torch.ones(3), np.ones(3, np.float32))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_result_whose_elements_overlap(dynamic):
    def function(x):
        return x.sin().unfold(-1, 3, 1), x.cos().as_strided((2, 4), (2, 1))

    assert_same(compiled(function, dynamic), function, leaf(2, 5))


def test_a_write_to_a_neighbour_does_not_age_what_is_saved():
    def function(a, b):
        b.fill_(3)
        return a * a

    ours = compiled(function)
    ours(leaf(2) * 1, leaf(2) * 1)
    x = leaf(4)
    both = x * 1
    ours(both[:2], both[2:]).sum().backward()
    torch.testing.assert_close(x.grad, 2 * x.detach() * torch.tensor([1, 1, 0, 0]))

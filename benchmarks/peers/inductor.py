"""The examples in PyTorch, compiled by Inductor. Where two spellings are usual, both are tried."""

import functools
import os
import sys

import torch
from torch._inductor.cpu_vec_isa import pick_vec_isa
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

from peers.measure import Candidate, measure_cases, timed


def adamw(weight, grad, m, v, learning_rate, correction1, correction2):
    m.mul_(0.9).add_(grad, alpha=0.1)
    v.mul_(0.999).addcmul_(grad, grad, value=0.001)
    update = (m / correction1) / ((v / correction2).sqrt() + 1e-8)
    return weight.sub_(learning_rate * (update + 0.01 * weight)), m, v


def bias_gelu(x, bias):
    return [functional.gelu(x.float() + bias.float(), approximate="tanh").half()]


def bias_gelu_by_sigmoid(x, bias):
    h = x.float() + bias.float()
    return [(h * torch.sigmoid(2 * 0.7978845608 * (h + 0.044715 * h**3))).half()]


def blocked_bias_relu(x, bias):
    is_channel = torch.arange(128).view(8, 1, 1, 16) < 120
    y = torch.where(is_channel, (x.float() + bias.float()).relu(), 0)
    return y.half(), y.mean((0, 2, 3)).flatten()[:120].half()


def cumsum(logits):
    cdf = logits.softmax(-1).cumsum(-1)
    return cdf, (cdf >= 0.5).byte().argmax(-1)


def dynamic_softmax(scores):
    visible = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    return [torch.where(visible, scores * 0.125, -torch.inf).softmax(-1)]


def embedding_grad(tokens, grad):
    return [torch.ops.aten.embedding_dense_backward(grad, tokens, 16000, -1, False)]


def embedding_grad_by_index_add(tokens, grad):
    return [grad.new_zeros(16000, 512).index_add_(0, tokens.flatten(), grad.flatten(0, 1))]


def fake_quant_perchannel(x, lo, hi):
    lo.copy_((0.9 * lo + 0.1 * x.amin((0, 2, 3))).clamp(max=0))
    hi.copy_((0.9 * hi + 0.1 * x.amax((0, 2, 3))).clamp(min=0))
    step = ((hi - lo) / 255).view(-1, 1, 1)
    zero = ((-lo.view(-1, 1, 1) / step).clamp(0, 255) + 0.5).floor()
    least, most = -zero * step, (255 - zero) * step
    return ((x.clamp(least, most) - least) / step + 0.5).floor() * step + least, lo, hi


def layer_norm(x, residual, gamma, beta):
    return [functional.layer_norm(x + residual, gamma.shape, gamma, beta)]


def layer_norm_by_means(x, residual, gamma, beta):
    centred = x + residual - (x + residual).mean(-1, keepdim=True)
    return [centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * gamma + beta]


def layer_norm_grad(x, dy, mean, inverse_std, gamma):
    backward = torch.ops.aten.native_layer_norm_backward
    return backward(dy, x, gamma.shape, mean, inverse_std, gamma, gamma, [True] * 3)


def rms_norm(x, weight):
    return [functional.rms_norm(x, weight.shape, weight, eps=1e-6)]


def sgd_graph_kernel(weight, grad):
    step = 0.01 * grad
    return step, weight.sub_(step)


def softmax(x):
    return [x.softmax(-1)]


def to_nc1hwc0(x):
    padded = functional.pad(x.half(), (0, 0, 0, 0, 0, 8))
    return [padded.unflatten(1, (8, 16)).permute(0, 1, 3, 4, 2).contiguous()]


SPELLINGS = {
    "adamw": [adamw],
    "bias_gelu": [bias_gelu, bias_gelu_by_sigmoid],
    "blocked_bias_relu": [blocked_bias_relu],
    "cumsum": [cumsum],
    "dynamic_softmax": [dynamic_softmax],
    "embedding_grad": [embedding_grad, embedding_grad_by_index_add],
    "fake_quant_perchannel": [fake_quant_perchannel],
    "layer_norm": [layer_norm, layer_norm_by_means],
    "layer_norm_grad": [layer_norm_grad],
    "rms_norm": [rms_norm],
    "sgd_graph_kernel": [sgd_graph_kernel],
    "softmax": [softmax],
    "to_nc1hwc0": [to_nc1hwc0],
}


def candidate(function, arrays):
    """Calls Inductor itself, so that neither tracing nor Dynamo's guards are timed."""
    tensors = [torch.tensor(array) for array in arrays]
    graph = make_fx(function, tracing_mode="fake")(*tensors)
    compile_ms, kernel = timed(lambda: torch._inductor.compile(graph, tensors))
    return Candidate(compile_ms, functools.partial(kernel, *tensors))


def main():
    wanted = os.environ["ATEN_CPU_CAPABILITY"]
    if wanted not in str(pick_vec_isa()).split():
        sys.exit(f"Inductor would compile for {pick_vec_isa()}, and not for {wanted}")
    # Loads the compiler, and precompiles its headers.
    candidate(lambda x: [x.cos().amax(0)], [[[1.0] * 99] * 99]).call()
    measure_cases(
        lambda case, inputs: (candidate(f, inputs.values()) for f in SPELLINGS[case.name])
    )


if __name__ == "__main__":
    main()

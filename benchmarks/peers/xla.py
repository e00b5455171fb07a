"""The examples in JAX, compiled by XLA. Where two spellings are usual, both are tried."""

import itertools
import os

import jax
import jax.numpy as jnp

from peers.measure import Candidate, measure_cases, timed


def adamw(weight, grad, m, v, learning_rate, correction1, correction2):
    m = 0.9 * m + 0.1 * grad
    v = 0.999 * v + 0.001 * grad * grad
    update = (m / correction1) / (jnp.sqrt(v / correction2) + 1e-8)
    return weight - learning_rate * (update + 0.01 * weight), m, v


def bias_gelu(x, bias):
    return [jax.nn.gelu(jnp.float32(x) + jnp.float32(bias)).astype(x.dtype)]


def blocked_bias_relu(x, bias):
    is_channel = jnp.arange(128).reshape(8, 1, 1, 16) < 120
    y = jnp.where(is_channel, jax.nn.relu(jnp.float32(x) + jnp.float32(bias)), 0)
    return y.astype(x.dtype), y.mean((0, 2, 3)).ravel()[:120].astype(x.dtype)


def cumsum(logits):
    cdf = jax.nn.softmax(logits).cumsum(-1)
    return cdf, (cdf >= 0.5).argmax(-1)


def dynamic_softmax(scores):
    visible = jnp.tri(scores.shape[-1], dtype=bool)
    return [jax.nn.softmax(jnp.where(visible, scores * 0.125, -jnp.inf))]


def embedding_grad(tokens, grad):
    return [jax.ops.segment_sum(grad.reshape(-1, 512), tokens.ravel(), 16000)]


def fake_quant_perchannel(x, lo, hi):
    lo = jnp.minimum(0.9 * lo + 0.1 * x.min((0, 2, 3)), 0)
    hi = jnp.maximum(0.9 * hi + 0.1 * x.max((0, 2, 3)), 0)
    step = ((hi - lo) / 255)[:, None, None]
    zero = jnp.floor(jnp.clip(-lo[:, None, None] / step, 0, 255) + 0.5)
    least, most = -zero * step, (255 - zero) * step
    return jnp.floor((jnp.clip(x, least, most) - least) / step + 0.5) * step + least, lo, hi


def layer_norm(x, residual, gamma, beta):
    return [jax.nn.standardize(x + residual) * gamma + beta]


def layer_norm_by_variance(x, residual, gamma, beta):
    h = x + residual
    scale = jax.lax.rsqrt(h.var(-1, keepdims=True) + 1e-5)
    return [(h - h.mean(-1, keepdims=True)) * scale * gamma + beta]


def layer_norm_grad(x, dy, mean, inverse_std, gamma):
    normal = (x - mean) * inverse_std
    scaled = dy * gamma
    along = (scaled * normal).mean(1, keepdims=True)
    dx = (scaled - scaled.mean(1, keepdims=True) - normal * along) * inverse_std
    return dx, (dy * normal).sum(0), dy.sum(0)


def rms_norm(x, weight):
    return [x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight]


def sgd_graph_kernel(weight, grad):
    step = 0.01 * grad
    return step, weight - step


def softmax(x):
    return [jax.nn.softmax(x)]


def to_nc1hwc0(x):
    padded = jnp.pad(jnp.float16(x), ((0, 0), (0, 8), (0, 0), (0, 0)))
    return [padded.reshape(32, 8, 16, 28, 28).transpose(0, 1, 3, 4, 2)]


SPELLINGS = {
    "adamw": [adamw],
    "bias_gelu": [bias_gelu],
    "blocked_bias_relu": [blocked_bias_relu],
    "cumsum": [cumsum],
    "dynamic_softmax": [dynamic_softmax],
    "embedding_grad": [embedding_grad],
    "fake_quant_perchannel": [fake_quant_perchannel],
    "layer_norm": [layer_norm, layer_norm_by_variance],
    "layer_norm_grad": [layer_norm_grad],
    "rms_norm": [rms_norm],
    "sgd_graph_kernel": [sgd_graph_kernel],
    "softmax": [softmax],
    "to_nc1hwc0": [to_nc1hwc0],
}


def candidate(function, inputs, results, donated, vector_bits):
    """Each call sees the values that the one before it assigned, as in a training loop."""
    arrays = {name: jnp.array(array) for name, array in inputs.items()}
    lowered = jax.jit(function, donate_argnames=donated).lower(*arrays.values())
    options = {"xla_cpu_prefer_vector_width": vector_bits}
    compile_ms, kernel = timed(lambda: lowered.compile(options))

    def call():
        values = jax.block_until_ready(kernel(*arrays.values()))
        arrays.update(pair for pair in zip(results, values, strict=True) if pair[0] in arrays)
        return values

    return Candidate(compile_ms, call)


def candidates(case, inputs):
    assigned = tuple(name for name in case.results if name in inputs)
    # Neither writing in place nor the widest vectors are always the faster.
    donations = sorted({(), assigned})
    widths = (256, 512) if "AVX512" in os.environ["XLA_FLAGS"] else (256,)
    for function, donated, bits in itertools.product(SPELLINGS[case.name], donations, widths):
        yield candidate(function, inputs, case.results, donated, bits)


def main():
    jax.config.update("jax_enable_x64", True)  # For indices. The floats stay as they are given.
    jax.config.update("jax_enable_compilation_cache", False)
    jax.jit(lambda x: jnp.cos(x).max(0))(jnp.ones((99, 99), jnp.float32))  # Loads the compiler.
    measure_cases(candidates)


if __name__ == "__main__":
    main()

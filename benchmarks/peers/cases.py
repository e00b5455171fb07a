"""The examples that are compared, and the inputs on which their results must agree."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Uniform:
    shape: tuple[int, ...]
    low: float = -1
    high: float = 1
    dtype: type = np.float32

    def draw(self, generator):
        return np.asarray(generator.uniform(self.low, self.high, self.shape), self.dtype)


@dataclass(frozen=True)
class Case:
    file: str
    inputs: dict[str, Uniform]
    # In the order in which a peer's function returns them. An assigned input is among them.
    results: tuple[str, ...] = ("y",)
    # Only opkiln is left to learn these at launch. The peers compile for the very shape.
    dimensions: dict[str, int] = field(default_factory=dict)

    @property
    def name(self):
        return Path(self.file).stem


WEIGHTS = (3072, 768)
TOKENS = (4096, 768)

# `opkiln run` refuses a shape that is no longer its example's.
CASES = (
    Case(
        "adamw.okg",
        {
            "weight": Uniform(WEIGHTS),
            "grad": Uniform(WEIGHTS),
            "m": Uniform(WEIGHTS),
            "v": Uniform(WEIGHTS, 0.1),
            "learning_rate": Uniform((), 0.1),
            "correction1": Uniform((), 0.1),
            "correction2": Uniform((), 0.1),
        },
        results=("weight", "m", "v"),
    ),
    Case(
        "bias_gelu.okg",
        {"x": Uniform((2048, 3072), dtype=np.float16), "bias": Uniform((3072,), dtype=np.float16)},
    ),
    Case(
        "blocked_bias_relu.okg",
        {
            "x": Uniform((32, 8, 28, 28, 16), dtype=np.float16),
            "bias": Uniform((1, 8, 1, 1, 16), dtype=np.float16),
        },
        results=("y", "channel_mean"),
    ),
    Case("cumsum.okg", {"logits": Uniform((64, 32000))}, results=("cdf", "median")),
    Case(
        "dynamic_softmax.okg",
        {"scores": Uniform((8, 12, 256, 256))},
        results=("weights",),
        dimensions={"batch": 8, "sequence": 256},
    ),
    Case(
        "embedding_grad.okg",
        {"tokens": Uniform((32, 128), 0, 16000, np.int32), "grad": Uniform((32, 128, 512))},
        results=("table_grad",),
    ),
    Case(
        "fake_quant_perchannel.okg",
        {
            "x": Uniform((32, 128, 28, 28)),
            "lo": Uniform((128,), -1, -0.5),
            "hi": Uniform((128,), 0.5, 1),
        },
        results=("y", "lo", "hi"),
    ),
    Case(
        "layer_norm.okg",
        {
            "x": Uniform(TOKENS),
            "residual": Uniform(TOKENS),
            "gamma": Uniform((768,)),
            "beta": Uniform((768,)),
        },
    ),
    Case(
        "layer_norm_grad.okg",
        {
            "x": Uniform(TOKENS),
            "dy": Uniform(TOKENS),
            "mean": Uniform((4096, 1)),
            "inverse_std": Uniform((4096, 1), 0.1),
            "gamma": Uniform((768,)),
        },
        results=("dx", "dgamma", "dbeta"),
    ),
    Case("rms_norm.json", {"x": Uniform((4096, 1024)), "weight": Uniform((1024,))}),
    Case(
        "sgd_graph_kernel.json",
        {"weight": Uniform((1024, 1024)), "grad": Uniform((1024, 1024))},
        results=("step", "weight"),
    ),
    Case("softmax.okg", {"x": Uniform((4096, 1024))}),
    Case("to_nc1hwc0.okg", {"x": Uniform((32, 120, 28, 28))}),
)

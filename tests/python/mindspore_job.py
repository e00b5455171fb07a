"""Trains a model, and prints its losses and times as JSON. It runs in MindSpore's Python."""

import argparse
import json
import os
import time

import mindspore as ms
import numpy as np
from mindspore import nn, ops

CLASSES = 10


def mlp(scale):
    width = 64 * scale
    layers = [nn.Dense(width, 4 * width), nn.GELU(), nn.LayerNorm([4 * width])]
    layers += [nn.Dense(4 * width, width), nn.Tanh(), nn.Dense(width, CLASSES)]
    return nn.SequentialCell(layers), (16 * scale, width)


def convolutional(scale):
    width = 4 * scale
    layers = [nn.Conv2d(3, width, 3), nn.BatchNorm2d(width), nn.SiLU(), nn.MaxPool2d(2, 2)]
    layers += [nn.Conv2d(width, width, 3, has_bias=True), nn.Tanh(), nn.AvgPool2d(2, 2)]
    layers += [nn.Flatten(), nn.Dense(64 * width, CLASSES)]
    return nn.SequentialCell(layers), (4 * scale, 3, 32, 32)


class Block(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.norms = nn.CellList([nn.LayerNorm([width]) for _ in range(2)])
        self.project, self.merge = nn.Dense(width, 3 * width), nn.Dense(width, width)
        self.mlp = nn.SequentialCell(
            nn.Dense(width, 4 * width), nn.GELU(), nn.Dense(4 * width, width)
        )
        self.head = nn.Dense(width, CLASSES)

    def construct(self, x):
        batch, length, width = x.shape
        heads = self.project(self.norms[0](x)).reshape(batch, length, 3, 4, width // 4)
        q, k, v = heads.transpose(2, 0, 3, 1, 4).unbind(0)
        weights = ops.softmax(ops.matmul(q, k.swapaxes(-1, -2)) * (width // 4) ** -0.5)
        x = x + self.merge(ops.matmul(weights, v).swapaxes(1, 2).reshape(x.shape))
        return self.head((x + self.mlp(self.norms[1](x))).mean(1))


def transformer(scale):
    return Block(32 * scale), (scale, 16 * scale, 32 * scale)


MODELS = {model.__name__: model for model in (mlp, convolutional, transformer)}
OPTIMISERS = {
    # With a smaller epsilon, these would blow up the rounding error of a gradient near zero.
    "adam": lambda weights: nn.Adam(weights, 1e-3, eps=1e-4),
    "adamw": lambda weights: nn.AdamWeightDecay(weights, 1e-3, eps=1e-4, weight_decay=0.01),
    "rmsprop": lambda weights: nn.RMSProp(weights, 1e-3, epsilon=1e-4),
    "adagrad": lambda weights: nn.Adagrad(weights, learning_rate=0.01),
    "momentum": lambda weights: nn.Momentum(weights, 0.01, 0.9),
    "sgd": lambda weights: nn.SGD(weights, 0.01, momentum=0.9, weight_decay=0.01),
}


def train(args):
    ms.set_seed(0)
    model, shape = MODELS[args.model](args.scale)
    optimiser = OPTIMISERS[args.optimiser](model.trainable_params())
    step = nn.TrainOneStepCell(nn.WithLossCell(model, nn.CrossEntropyLoss()), optimiser).set_train()
    random = np.random.default_rng(0)
    x = ms.Tensor(random.normal(size=shape).astype(np.float32))
    labels = ms.Tensor(random.integers(CLASSES, size=shape[0]).astype(np.int32))
    losses, seconds = [], []
    for _ in range(args.steps):
        start = time.perf_counter()
        losses.append(float(step(x, labels).asnumpy()))
        seconds.append(time.perf_counter() - start)
    return {"losses": losses, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", choices=["unfused", "akg", "opkiln"])
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("optimiser", choices=OPTIMISERS)
    parser.add_argument("--scale", type=int, default=2)
    parser.add_argument("--steps", type=int, default=10)
    args = parser.parse_args()
    ms.set_context(mode=ms.GRAPH_MODE)
    if args.compiler == "akg":
        os.environ["MS_DEV_GRAPH_KERNEL_FLAGS"] = "--opt_level=2"
    elif args.compiler == "opkiln":
        import opkiln.mindspore

        opkiln.mindspore.enable()
    print(json.dumps(train(args)))


if __name__ == "__main__":
    main()

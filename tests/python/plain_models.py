"""Models in PyTorch alone, for a GPU's machine that has nothing else. Each returns its loss."""

import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        qkv = self.qkv(self.norms[0](x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*qkv.unbind(0), is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.norms[1](x)), approximate="tanh"))


class Transformer(nn.Module):
    """Shaped like GPT-2."""

    def __init__(self, layers, width, heads, vocabulary, length):
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.positions = nn.Parameter(torch.randn(length, width) * 0.02)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary, bias=False)

    def forward(self, tokens, labels):
        logits = self.head(self.norm(self.blocks(self.words(tokens) + self.positions)))
        return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


class ResidualNetwork(nn.Module):
    def __init__(self, width, classes):
        super().__init__()

        def layer(channels):
            convolution = nn.Conv2d(channels, width, 3, padding=1, bias=False)
            return nn.Sequential(convolution, nn.BatchNorm2d(width))

        self.stem, self.first, self.second = layer(3), layer(width), layer(width)
        self.head = nn.Linear(width, classes)

    def forward(self, images, labels):
        x = functional.max_pool2d(self.stem(images).relu(), 2)
        x = (x + self.second(self.first(x).relu())).relu()
        return functional.cross_entropy(self.head(x.mean((2, 3))), labels)

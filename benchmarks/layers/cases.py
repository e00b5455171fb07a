"""The layers that are timed, with shapes from published models."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Attention:
    name: str
    batch: int
    heads: int
    length: int
    head_size: int
    is_causal: bool = False
    key_heads: int | None = None
    dropout: float = 0
    dtype: str = "f32"

    @property
    def group(self) -> str:
        if self.dtype != "f32":
            return f"attention in {self.dtype}"
        return "attention with dropout" if self.dropout else "attention"

    @property
    def flops(self) -> int:
        """Two products forward and five backward, over the scores that are not masked."""
        scores = self.length * (self.length + 1) // 2 if self.is_causal else self.length**2
        return 14 * self.batch * self.heads * scores * self.head_size


@dataclass(frozen=True)
class Convolution:
    """The padding is half the filter's span, unless the stride covers the filter."""

    name: str
    batch: int
    inputs: int
    outputs: int
    sizes: tuple[int, ...]
    taps: int
    stride: int = 1
    dilation: int = 1
    groups: int = 1

    @property
    def group(self) -> str:
        return "depthwise" if self.groups == self.inputs else "dense"

    @property
    def padding(self) -> int:
        return 0 if self.stride >= self.taps else self.dilation * (self.taps // 2)

    @property
    def output_sizes(self) -> tuple[int, ...]:
        span = self.dilation * (self.taps - 1) + 1
        return tuple((n + 2 * self.padding - span) // self.stride + 1 for n in self.sizes)

    @property
    def has_input_gradient(self) -> bool:
        """A net's first layer has none."""
        return self.inputs > 3

    @property
    def flops(self) -> int:
        terms = self.taps ** len(self.sizes) * self.inputs // self.groups
        results = self.batch * self.outputs * math.prod(self.output_sizes)
        return (6 if self.has_input_gradient else 4) * results * terms


def _depthwise(name: str, channels: int, size: int, taps: int, stride: int = 1) -> Convolution:
    return Convolution(name, 16, channels, channels, (size, size), taps, stride, groups=channels)


Case = Attention | Convolution

CASES: tuple[Case, ...] = (
    Attention("BERT, 128", 8, 12, 128, 64),
    Attention("MiniLM, 128", 16, 12, 128, 32),
    Attention("ViT-B, 197", 4, 12, 197, 64),
    Attention("GPT-2, 256", 4, 12, 256, 64, is_causal=True),
    Attention("BERT, 512", 2, 12, 512, 64),
    Attention("Phi-2, 512", 1, 16, 512, 80, is_causal=True),
    Attention("GPT-2, 1024", 1, 12, 1024, 64, is_causal=True),
    Attention("Llama-3, 1024", 1, 8, 1024, 128, is_causal=True, key_heads=2),
    Attention("Whisper-tiny, 1500", 1, 6, 1500, 64),
    Attention("TinyLlama, 2048", 1, 8, 2048, 64, is_causal=True, key_heads=1),
    Attention("U-Net, 2048", 1, 4, 2048, 40),
    Attention("BERT, 128, dropout", 8, 12, 128, 64, dropout=0.1),
    Attention("GPT-2, 256, dropout", 4, 12, 256, 64, is_causal=True, dropout=0.1),
    Attention("BERT, 512, dropout", 2, 12, 512, 64, dropout=0.1),
    Attention("GPT-2, 1024, dropout", 1, 12, 1024, 64, is_causal=True, dropout=0.1),
    Attention("BERT, 2048, dropout", 1, 2, 2048, 64, dropout=0.1),
    Attention("BERT, 128, bf16", 8, 12, 128, 64, dtype="bf16"),
    Attention("BERT, 512, bf16", 1, 12, 512, 64, dtype="bf16"),
    Attention("GPT-2, 1024, bf16", 1, 4, 1024, 64, is_causal=True, dtype="bf16"),
    Convolution("ResNet stem", 8, 3, 64, (224, 224), 7, stride=2),
    Convolution("ResNet stage 1", 8, 64, 64, (56, 56), 3),
    Convolution("ResNet stage 2, stride", 8, 64, 128, (56, 56), 3, stride=2),
    Convolution("ResNet stage 2", 16, 128, 128, (28, 28), 3),
    Convolution("ResNet stage 3", 16, 256, 256, (14, 14), 3),
    Convolution("ResNet stage 4", 16, 512, 512, (7, 7), 3),
    Convolution("ResNet-50 reduction", 8, 256, 64, (56, 56), 1),
    Convolution("ResNet-50 shortcut", 16, 512, 1024, (28, 28), 1, stride=2),
    Convolution("CIFAR ResNet", 64, 32, 32, (16, 16), 3),
    Convolution("LeNet", 64, 32, 64, (14, 14), 5),
    Convolution("ViT patches", 8, 3, 768, (224, 224), 16, stride=16),
    Convolution("ConvNeXt downsampling", 16, 96, 192, (56, 56), 2, stride=2),
    Convolution("DeepLab dilated", 4, 256, 256, (33, 33), 3, dilation=2),
    Convolution("RegNet groups", 16, 192, 192, (28, 28), 3, groups=4),
    Convolution("Whisper-tiny", 2, 384, 384, (3000,), 3, stride=2),
    Convolution("3D U-Net", 1, 32, 64, (24, 24, 24), 3),
    _depthwise("MobileNet stage 2, stride", 96, 112, 3, stride=2),
    _depthwise("MobileNet stage 2", 144, 56, 3),
    _depthwise("MobileNet stage 4", 384, 14, 3),
    _depthwise("MobileNet stage 6", 960, 7, 3),
    _depthwise("EfficientNet stage 3", 240, 28, 5),
    _depthwise("EfficientNet stage 6, stride", 672, 14, 5, stride=2),
    _depthwise("ConvNeXt stage 1", 96, 56, 7),
    _depthwise("ConvNeXt stage 3", 384, 14, 7),
    Convolution("Conformer", 8, 256, 256, (400,), 31, groups=256),
)

"""The models whose steps are timed. They have few layers, so that a run takes minutes."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Case:
    group: str
    model: str  # Of tests/python/models.py.
    layers: int
    width: int
    heads: int
    batch: int
    length: int  # Tokens, or pixels along an image's side.
    dropout: float = 0
    vocabulary: int = 8000

    @property
    def title(self) -> str:
        return f"{self.model} {self.width}, {self.batch}x{self.length}, {self.group}"


TRANSFORMERS = (
    Case("f32", "gpt2", layers=4, width=256, heads=4, batch=8, length=128, dropout=0.1),
    Case("f32", "gpt2", layers=2, width=768, heads=12, batch=1, length=1024, dropout=0.1),
    Case("f32", "llama", layers=4, width=256, heads=4, batch=8, length=128),
    Case("f32", "llama", layers=2, width=1024, heads=16, batch=1, length=512),
    Case("f32", "bert", layers=2, width=768, heads=12, batch=4, length=128, dropout=0.1),
    Case("f32", "gemma2", layers=2, width=768, heads=6, batch=1, length=512),
    Case("f32", "neox", layers=2, width=512, heads=8, batch=2, length=512),
    Case("f32", "t5", layers=2, width=512, heads=8, batch=4, length=128, dropout=0.1),
    Case("f32", "vit", layers=2, width=768, heads=12, batch=4, length=224),
)

CASES = (
    *TRANSFORMERS,
    *(replace(TRANSFORMERS[i], group="bf16") for i in (0, 1, 2, 3, 4, 8)),
    Case("dense", "resnet", layers=4, width=512, heads=0, batch=8, length=128),
    Case("depthwise", "convnext", layers=4, width=768, heads=0, batch=4, length=128),
    Case("depthwise", "mobilenet", layers=0, width=1280, heads=0, batch=8, length=128),
    # A forward pass alone, without gradients.
    Case("request", "bert", layers=6, width=384, heads=12, batch=1, length=24),
    Case("request", "bert", layers=4, width=768, heads=12, batch=1, length=48),
)

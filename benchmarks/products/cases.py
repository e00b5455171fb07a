"""The products that are timed, with shapes from published models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Product:
    """[rows, depth] times [depth, columns]. A transposed operand is stored the other way round."""

    rows: int
    depth: int
    columns: int
    transposes_left: bool = False
    transposes_right: bool = False
    batch: tuple[int, ...] = ()

    @property
    def stored_shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        left = (self.depth, self.rows) if self.transposes_left else (self.rows, self.depth)
        right = (self.columns, self.depth) if self.transposes_right else (self.depth, self.columns)
        return self.batch + left, self.batch + right


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    dtype: str
    products: tuple[Product, ...]
    has_bias_and_gelu: bool = False

    @property
    def flops(self) -> int:
        return sum(
            2 * max(p.batch, default=1) * p.rows * p.depth * p.columns for p in self.products
        )


# Tokens, input features, output features, and perhaps a batch.
LAYERS = {
    "GPT-2 QKV": (1024, 768, 2304),
    "GPT-2 MLP up": (1024, 768, 3072),
    "GPT-2 MLP down": (1024, 3072, 768),
    "GPT-2 head": (128, 768, 50257),
    "BERT projection": (512, 768, 768),
    "BERT one sentence": (77, 768, 3072),
    "BERT classifier": (256, 768, 2),
    "BERT-large MLP": (384, 1024, 4096),
    "MiniLM projection": (128, 384, 384),
    "MiniLM MLP": (512, 384, 1536),
    "T5-small MLP": (456, 512, 2048),
    "ViT-B MLP": (197, 768, 3072),
    "ViT-S QKV": (1576, 384, 1152),
    "DeiT-tiny projection": (788, 192, 192),
    "Swin-T stage 1": (3136, 96, 384),
    "Swin-T stage 4": (196, 3072, 768),
    "Whisper-tiny MLP": (1500, 384, 1536),
    "TinyLlama KV": (512, 2048, 256),
    "TinyLlama MLP": (256, 2048, 5632),
    "Qwen2-0.5B MLP": (333, 896, 4864),
    "SmolLM MLP": (1024, 576, 1536),
    "Llama-7B projection": (256, 4096, 4096),
    "LoRA down": (2048, 1024, 16),
    "LoRA up": (2048, 16, 1024),
    "Mixtral router": (1024, 4096, 8),
    "ResNet-50 classifier": (64, 2048, 1000),
    "ResNet-50 pointwise": (12544, 64, 256),
    "DLRM bottom": (2048, 13, 512),
    "DLRM top": (2048, 479, 1024),
    "GCN on Cora": (2708, 1433, 16),
    "MNIST MLP": (64, 784, 128),
    "LSTM gates": (20, 650, 2600),
    "BERT scores": (128, 64, 128, 96),
    "ViT scores": (197, 64, 197, 48),
    "Swin scores": (49, 32, 49, 768),
    "GPT-2 values": (512, 512, 64, 24),
}
FUSED = (
    "GPT-2 MLP up", "BERT one sentence", "BERT-large MLP", "MiniLM MLP", "ViT-B MLP",
    "Swin-T stage 1", "Whisper-tiny MLP", "T5-small MLP",
)  # fmt: skip
HALVES = (
    "BERT projection", "MiniLM projection", "ViT-B MLP", "Swin-T stage 1", "TinyLlama KV",
    "DeiT-tiny projection", "LoRA down", "ViT scores",
)  # fmt: skip
# Input and output features, for 50 MB of f32.
WEIGHTS = ((2048, 6144), (5632, 2222))


def with_gradients(tokens: int, inputs: int, outputs: int, *batch: int) -> tuple[Product, ...]:
    """`x @ w.T`, then `dy @ w` and `dy.T @ x`."""
    return (
        Product(tokens, inputs, outputs, transposes_right=True, batch=batch),
        Product(tokens, outputs, inputs, batch=batch),
        Product(outputs, tokens, inputs, transposes_left=True, batch=batch),
    )


def _title(name: str) -> str:
    return f"{name}, {'x'.join(map(str, LAYERS[name]))}"


CASES = (
    *(Case("f32", _title(name), "f32", with_gradients(*sizes)) for name, sizes in LAYERS.items()),
    *(
        Case("gelu", _title(name), "f32", with_gradients(*LAYERS[name])[:1], has_bias_and_gelu=True)
        for name in FUSED
    ),
    *(
        Case(
            "rows",
            f"{rows}x{depth}x{columns}, {'x @ w.T' if transposed else 'x @ w'}",
            "f32",
            (Product(rows, depth, columns, transposes_right=transposed),),
        )
        for depth, columns in WEIGHTS
        for transposed in (True, False)
        for rows in (1, 2, 4, 7, 16)
    ),
    *(
        Case("half", f"{dtype} {_title(name)}", dtype, with_gradients(*LAYERS[name]))
        for dtype in ("bf16", "f16")
        for name in HALVES
    ),
)

"""Small models of many kinds. Each makes a `batch` of a size, and returns a tensor or a loss."""

import torch
import transformers as hf
from torch import nn
from torch.nn import functional

WIDTH, VOCABULARY = 32, 50


def tokens(batch, length):
    return torch.randint(2, VOCABULARY, (batch, length))


def images(batch, size):
    return torch.randn(batch, 3, 8 * size, 8 * size + 8)


class ImageModel(nn.Module):
    def batch(self, batch, size):
        return [images(batch, size - 3)]


class SequenceModel(nn.Module):
    def batch(self, batch, size):
        return [torch.randn(batch, size, WIDTH)]


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(2, outputs), nn.SiLU()
    )


class UNet(ImageModel):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([block(3, 8), block(8, 8), block(8, 8)])
        self.up = nn.ModuleList([block(16, 8), block(16, 8)])

    def forward(self, x):
        skips = [self.down[0](x)]
        for layer in self.down[1:]:
            skips.append(layer(functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for layer, mode in zip(self.up, ["nearest", "bilinear"], strict=True):
            x = layer(
                torch.cat([functional.interpolate(x, scale_factor=2, mode=mode), skips.pop()], 1)
            )
        return x


class PyramidPooling(ImageModel):
    def __init__(self):
        super().__init__()
        self.stem = block(3, 8)
        self.levels = nn.ModuleList(
            nn.Sequential(nn.AdaptiveAvgPool2d(n), nn.Conv2d(8, 4, 1)) for n in (1, 3, 6)
        )

    def forward(self, x):
        low = functional.avg_pool2d(self.stem(x), 3, 2, 1)
        levels = [
            functional.interpolate(level(low), low.shape[2:], mode="bilinear")
            for level in self.levels
        ]
        return functional.interpolate(torch.cat([low, *levels], 1), x.shape[2:], mode="bicubic")


class SuperResolution(ImageModel):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.ReflectionPad2d(2),
            nn.Conv2d(3, 8, 5),
            nn.InstanceNorm2d(8, affine=True),
            nn.PReLU(),
            nn.Conv2d(8, 24, 3, padding=1, padding_mode="replicate"),
            nn.GLU(1),
            nn.PixelShuffle(2),
            nn.Tanh(),
        )

    def forward(self, x):
        return self.layers(x)


class Recurrent(SequenceModel):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTMCell(WIDTH, WIDTH), nn.GRUCell(WIDTH, WIDTH)

    def forward(self, x):
        state, hidden, outputs = None, None, []
        for step in x.unbind(1):
            state = self.lstm(step, state)
            hidden = self.gru(state[0], hidden)
            outputs.append(hidden)
        return torch.stack(outputs, 1)


class ComplexRotary(SequenceModel):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv = nn.RMSNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        angles = torch.outer(torch.arange(64), 0.5 ** torch.arange(4))
        self.register_buffer("turns", torch.polar(torch.ones_like(angles), angles))

    def forward(self, x):
        length = x.size(1)
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 4, 8)).unbind(2)
        turns = self.turns[:length].view(1, length, 1, 4)
        q, k = (
            torch.view_as_real(torch.view_as_complex(y.unflatten(-1, (4, 2))) * turns).flatten(3)
            for y in (q, k)
        )
        scores = torch.einsum("bihd,bjhd->bhij", q, k)
        scores = scores.masked_fill(torch.ones(length, length).tril() == 0, -torch.inf)
        return torch.einsum("bhij,bjhd->bihd", scores.softmax(-1), v)


class LinearRecurrence(SequenceModel):
    """A gated recurrence, computed in parallel from running sums of logarithms."""

    def __init__(self):
        super().__init__()
        self.mix, self.gates = nn.Parameter(torch.randn(3, WIDTH)), nn.Linear(WIDTH, 2 * WIDTH)

    def forward(self, x):
        recent = functional.pad(x, (0, 0, 2, 0)).unfold(1, 3, 1)
        gate, value = self.gates((recent * self.mix.T).sum(-1)).chunk(2, -1)
        decay = -functional.softplus(gate).cumsum(1) / 8
        return decay.exp() * (value * gate.sigmoid() * (-decay).exp()).cumsum(1)


class GraphModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)

    def batch(self, batch, size):
        return [
            torch.randn(batch * size, WIDTH),
            torch.randint(batch * size, (2, 4 * batch * size + 1)),
        ]


class GraphConvolution(GraphModel):
    def forward(self, x, edges):
        source, target = edges
        degree = x.new_ones(x.size(0)).scatter_add(0, target, x.new_ones(target.size(0))).rsqrt()
        messages = self.first(x)[source] * (degree[source] * degree[target])[:, None]
        x = torch.zeros_like(x).index_add(0, target, messages).relu()
        index = target[:, None].expand(-1, WIDTH)
        return x.scatter_reduce(0, index, self.second(x)[source], "mean", include_self=False)


class GraphAttention(GraphModel):
    def forward(self, x, edges):
        source, target = edges
        heads = self.first(x).view(-1, 4, 8)
        scores = functional.leaky_relu(
            (heads[source] * self.second(x).view(-1, 4, 8)[target]).sum(-1)
        )
        index, zeros = target[:, None].expand_as(scores), scores.new_zeros(x.size(0), 4)
        weights = (
            scores - zeros.scatter_reduce(0, index, scores, "amax", include_self=False)[target]
        ).exp()
        weights = weights / zeros.scatter_add(0, index, weights).index_select(0, target)
        return torch.zeros_like(heads).index_add(0, target, heads[source] * weights[..., None])


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.bags = nn.ModuleList(
            nn.EmbeddingBag(VOCABULARY, WIDTH, mode=mode) for mode in ("sum", "mean", "sum")
        )
        self.bottom, self.top = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH + 6, 1)
        self.register_buffer("pairs", torch.tril_indices(4, 4, -1))

    def batch(self, batch, size):
        items = torch.randint(VOCABULARY, (batch * size,))
        return [torch.randn(batch, WIDTH), items, torch.arange(batch) ** 2]

    def forward(self, dense, items, offsets):
        dense = self.bottom(dense).relu()
        features = torch.stack([dense, *(bag(items, offsets) for bag in self.bags)], 1)
        interactions = (features @ features.mT)[:, self.pairs[0], self.pairs[1]]
        return self.top(torch.cat([dense, interactions], 1) / 8).sigmoid()


class ExpertsWithCapacity(SequenceModel):
    """Each token goes to one expert, which has room for half of all tokens."""

    def __init__(self):
        super().__init__()
        self.router, self.experts = (
            nn.Linear(WIDTH, 4),
            nn.Parameter(torch.randn(4, WIDTH, WIDTH) / 8),
        )

    def forward(self, x):
        x = x.flatten(0, 1)
        capacity = x.size(0) // 2
        gate, expert = self.router(x).softmax(-1).max(-1)
        place = functional.one_hot(expert, 4).cumsum(0).gather(1, expert[:, None])[:, 0] - 1
        slot, fits = expert * capacity + place.clamp_max(capacity - 1), (place < capacity)[:, None]
        routed = (
            x.new_zeros(4 * capacity, WIDTH).index_add(0, slot, x * fits).view(4, capacity, WIDTH)
        )
        return functional.gelu(routed @ self.experts).flatten(0, 1)[slot] * gate[:, None] * fits


class FromHuggingFace(nn.Module):
    def __init__(self, model, batch):
        super().__init__()
        self.model, self._batch = model.eval(), batch

    def batch(self, batch, size):
        return [self._batch(batch, size)]

    def forward(self, inputs):
        return self.model(**inputs)[0]


def text(batch, size):
    ids = tokens(batch, size)
    return {"input_ids": ids, "labels": ids.clone()}


def translation(batch, size):
    return {"input_ids": tokens(batch, size + 4), "labels": tokens(batch, size)}


def pixels(batch, size):
    return {"pixel_values": images(batch, size)}


DECODER = {
    "num_hidden_layers": 1,
    "hidden_size": WIDTH,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": VOCABULARY,
    "use_cache": False,
}


def t5():
    config = hf.T5Config(
        vocab_size=VOCABULARY,
        d_model=WIDTH,
        d_kv=8,
        d_ff=48,
        num_layers=1,
        num_heads=4,
        decoder_start_token_id=0,
        use_cache=False,
    )
    return FromHuggingFace(hf.T5ForConditionalGeneration(config), translation)


def bart():
    sizes = {
        f"{part}_{name}": n
        for part in ("encoder", "decoder")
        for name, n in [("layers", 1), ("ffn_dim", 48), ("attention_heads", 4)]
    }
    config = hf.BartConfig(vocab_size=VOCABULARY, d_model=WIDTH, use_cache=False, **sizes)
    return FromHuggingFace(hf.BartForConditionalGeneration(config), translation)


def swin():
    config = hf.SwinConfig(embed_dim=16, depths=[2], num_heads=[2], window_size=4)
    return FromHuggingFace(hf.SwinModel(config), pixels)


def segformer():
    config = hf.SegformerConfig(
        num_encoder_blocks=2,
        depths=[1, 1],
        sr_ratios=[2, 1],
        hidden_sizes=[16, 32],
        patch_sizes=[7, 3],
        strides=[4, 2],
        num_attention_heads=[1, 2],
        mlp_ratios=[2, 2],
        decoder_hidden_size=16,
    )
    return FromHuggingFace(hf.SegformerForSemanticSegmentation(config), pixels)


def mamba():
    config = hf.MambaConfig(
        vocab_size=VOCABULARY, hidden_size=WIDTH, state_size=4, num_hidden_layers=1, use_cache=False
    )
    return FromHuggingFace(hf.MambaForCausalLM(config), text)


def mixtral():
    return FromHuggingFace(
        hf.MixtralForCausalLM(hf.MixtralConfig(num_local_experts=4, **DECODER)), text
    )


def qwen3():
    return FromHuggingFace(hf.Qwen3ForCausalLM(hf.Qwen3Config(head_dim=8, **DECODER)), text)


FAMILIES = {
    build.__name__: build
    for build in (
        *(UNet, PyramidPooling, SuperResolution, Recurrent, ComplexRotary, LinearRecurrence),
        *(GraphConvolution, GraphAttention, Recommender, ExpertsWithCapacity),
        *(t5, bart, swin, segformer, mamba, mixtral, qwen3),
    )
}

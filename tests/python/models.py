"""Hugging Face models with random weights, for the tests and the training benchmark."""

from dataclasses import dataclass

import torch
import transformers as hf


@dataclass(frozen=True)
class Size:
    layers: int
    width: int
    vocabulary: int
    batch: int
    length: int  # Tokens, or pixels along an image's side.
    dropout: float


def gpt2(size):
    drops = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), size.dropout)
    config = hf.GPT2Config(
        n_layer=size.layers,
        n_embd=size.width,
        n_head=4,
        vocab_size=size.vocabulary,
        n_positions=size.length,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
        **drops,
    )
    return hf.GPT2LMHeadModel(config)


def transformer_sizes(size):
    return {
        "num_hidden_layers": size.layers,
        "hidden_size": size.width,
        "intermediate_size": 4 * size.width,
        "num_attention_heads": 4,
        "vocab_size": size.vocabulary,
        "max_position_embeddings": size.length,
        "use_cache": False,
    }


def llama(size):
    return hf.LlamaForCausalLM(hf.LlamaConfig(num_key_value_heads=2, **transformer_sizes(size)))


def bert(size):
    drops = dict.fromkeys(("hidden_dropout_prob", "attention_probs_dropout_prob"), size.dropout)
    return hf.BertForMaskedLM(hf.BertConfig(**transformer_sizes(size), **drops))


def resnet(size):
    config = hf.ResNetConfig(
        embedding_size=size.width // 8,
        hidden_sizes=[size.width // 8 << stage for stage in range(size.layers)],
        depths=[2] * size.layers,
        layer_type="basic",
        num_labels=10,
    )
    return hf.ResNetForImageClassification(config)


MODELS = {build.__name__: build for build in (gpt2, llama, bert, resnet)}


def batch_for(name, size, seed):
    generator = torch.Generator().manual_seed(seed)
    if name == "resnet":
        return {
            "pixel_values": torch.randn(
                size.batch, 3, size.length, size.length, generator=generator
            ),
            "labels": torch.randint(10, (size.batch,), generator=generator),
        }
    tokens = torch.randint(size.vocabulary, (size.batch, size.length), generator=generator)
    return {"input_ids": tokens, "labels": tokens}

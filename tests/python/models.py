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
    heads: int = 4


def gpt2(size):
    drops = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), size.dropout)
    config = hf.GPT2Config(
        n_layer=size.layers,
        n_embd=size.width,
        n_head=size.heads,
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
        "num_attention_heads": size.heads,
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


def gemma2(size):
    """Its scores are capped, so it spells its attention out."""
    config = hf.Gemma2Config(
        num_key_value_heads=size.heads // 2,
        head_dim=size.width // size.heads,
        sliding_window=size.length // 2,
        attn_implementation="eager",
        **transformer_sizes(size),
    )
    return hf.Gemma2ForCausalLM(config)


def neox(size):
    return hf.GPTNeoXForCausalLM(hf.GPTNeoXConfig(**transformer_sizes(size)))


def t5(size):
    """Its attention has a bias that is learnt."""
    config = hf.T5Config(
        num_layers=size.layers // 2,
        d_model=size.width,
        d_ff=4 * size.width,
        d_kv=size.width // size.heads,
        num_heads=size.heads,
        vocab_size=size.vocabulary,
        dropout_rate=size.dropout,
        decoder_start_token_id=0,
        use_cache=False,
    )
    return hf.T5ForConditionalGeneration(config)


def vit(size):
    config = hf.ViTConfig(
        num_hidden_layers=size.layers,
        hidden_size=size.width,
        intermediate_size=4 * size.width,
        num_attention_heads=size.heads,
        image_size=size.length,
        patch_size=max(size.length // 14, 4),
        num_labels=10,
    )
    return hf.ViTForImageClassification(config)


def convnext(size):
    config = hf.ConvNextConfig(
        num_stages=size.layers,
        hidden_sizes=[size.width // 8 << stage for stage in range(size.layers)],
        depths=[2] * size.layers,
        layer_scale_init_value=0.1,
        num_labels=10,
    )
    return hf.ConvNextForImageClassification(config)


def mobilenet(size):
    """MobileNetV2, with its published channels at a width of 1,280. Its depth is fixed."""
    config = hf.MobileNetV2Config(
        depth_multiplier=size.width / 1280, classifier_dropout_prob=size.dropout, num_labels=10
    )
    return hf.MobileNetV2ForImageClassification(config)


LANGUAGE_MODELS = {build.__name__: build for build in (gpt2, llama, bert, gemma2, neox, t5)}
IMAGE_MODELS = {build.__name__: build for build in (vit, resnet, convnext, mobilenet)}
MODELS = LANGUAGE_MODELS | IMAGE_MODELS


def batch_for(name, size, seed):
    generator = torch.Generator().manual_seed(seed)
    if name in IMAGE_MODELS:
        return {
            "pixel_values": torch.randn(
                size.batch, 3, size.length, size.length, generator=generator
            ),
            "labels": torch.randint(10, (size.batch,), generator=generator),
        }
    tokens = torch.randint(size.vocabulary, (size.batch, size.length), generator=generator)
    return {"input_ids": tokens, "labels": tokens}

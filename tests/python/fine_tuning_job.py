"""Tunes a small Llama with LoRA on shuffled sequences of many lengths, and prints its fusion."""

import json
import random
import sys

import peft
import torch
import transformers

import opkiln.torch

draw = random.Random(int(sys.argv[1]))
config = transformers.LlamaConfig(
    vocab_size=100,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=1,
    num_attention_heads=4,
    use_cache=False,
)
lora = peft.LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear")
model = peft.get_peft_model(transformers.LlamaForCausalLM(config), lora)
model.compile(backend="opkiln")
optimizer = torch.optim.AdamW(x for x in model.parameters() if x.requires_grad)

lengths = []
for _ in range(5):
    sequences = [torch.randint(100, [draw.randint(3, 4 ** draw.randint(2, 4))]) for _ in range(4)]
    tokens = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=-100)
    lengths.append(tokens.shape[1])
    model(input_ids=tokens.clamp(min=0), attention_mask=tokens >= 0, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()

report = opkiln.torch.report()
print(json.dumps({"lengths": lengths, "graphs": report.graphs, "share": report.fused_share}))

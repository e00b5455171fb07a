"""Tunes a small Llama with LoRA under Hugging Face's Trainer."""

import tempfile

import peft
import torch
import transformers

import opkiln.torch

config = transformers.LlamaConfig(
    vocab_size=100,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
    use_cache=False,
)
lora = peft.LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear")
model = peft.get_peft_model(transformers.LlamaForCausalLM(config), lora)

# In the place of torch_compile_backend, for which Accelerate has a closed list. This compiles in
# place, so the Trainer still sees a PEFT model, and checkpoints keep their names.
model.compile(backend="opkiln")

counting = [(start + torch.arange(32)) % 100 for start in range(64)]
with tempfile.TemporaryDirectory() as folder:
    arguments = transformers.TrainingArguments(
        folder, max_steps=30, learning_rate=1e-2, logging_steps=10, disable_tqdm=True
    )
    data = [{"input_ids": tokens, "labels": tokens} for tokens in counting]
    trainer = transformers.Trainer(model, arguments, train_dataset=data)
    trainer.train()

for entry in trainer.state.log_history[:-1]:
    print(f"step {entry['step']:2}: loss {entry['loss']:.3f}")
print(opkiln.torch.report())

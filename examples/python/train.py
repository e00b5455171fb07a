"""Trains a small transformer to count upwards, with its model and its optimiser step compiled."""

import torch
from torch import nn

import opkiln.torch

VOCABULARY, WIDTH, BATCH, LENGTH, STEPS = 100, 64, 16, 32, 60


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        logits = self.head(self.layer(self.embed(tokens)))
        return nn.functional.cross_entropy(
            logits.flatten(0, 1), (tokens.flatten() + 1) % VOCABULARY
        )


model = Counter()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)

compiled = torch.compile(model, backend="opkiln")
optimizer_step = opkiln.torch.compile_optimizer(optimizer)

for step in range(STEPS):
    loss = compiled(torch.randint(VOCABULARY, (BATCH, LENGTH)))
    loss.backward()
    optimizer_step()
    optimizer.zero_grad()
    scheduler.step()
    if step % 10 == 0:
        print(f"step {step:2}: loss {loss.item():.3f}")

print(opkiln.torch.report())

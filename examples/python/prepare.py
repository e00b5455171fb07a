"""Prepares a model in CI, or runs it from that file with no tracing and no server.

python prepare.py save model.prepared
python prepare.py run model.prepared
"""

import argparse
from pathlib import Path

import torch
from torch import nn


def loss_of(model: nn.Module, x: torch.Tensor) -> torch.Tensor:
    return nn.functional.mse_loss(model(x), x)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("action", choices=["save", "run"])
parser.add_argument("file", type=Path)
args = parser.parse_args()

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64), nn.LayerNorm(64))
batch = torch.randn(32, 64)

if args.action == "save":
    compiled = torch.compile(loss_of, backend="opkiln", fullgraph=True)
    compiled.aot_compile(((model, batch), {})).save_compiled_function(str(args.file))  # type: ignore[attr-defined]
else:
    # The file is a pickle, so load only one that you trust.
    with args.file.open("rb") as file:
        prepared = torch.compiler.load_compiled_function(file)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    for step in range(20):
        loss = prepared(model, batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step:2}: loss {loss.item():.3f}")

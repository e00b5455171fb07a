"""Trains on several ranks, with DDP or with FSDP2.

torchrun --nproc-per-node=2 data_parallel.py [--fsdp]
"""

import argparse

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

import opkiln.torch


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.linear = nn.LayerNorm(64), nn.Linear(64, 64)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.gelu(self.linear(self.norm(x)))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--fsdp", action="store_true", help="shard the parameters")
args = parser.parse_args()

dist.init_process_group("gloo")
torch.manual_seed(0)
blocks = [Block() for _ in range(3)]
model: nn.Module = nn.Sequential(*blocks)

if args.fsdp:
    # Each block is compiled by itself, so that FSDP's collectives run between the graphs.
    for block in blocks:
        block.compile(backend="opkiln")
        fully_shard(block)
    fully_shard(model)
else:
    model = nn.parallel.DistributedDataParallel(torch.compile(model, backend="opkiln"))

optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
torch.manual_seed(dist.get_rank())
for step in range(30):
    batch = torch.randn(32, 64)
    loss = nn.functional.mse_loss(model(batch), batch.relu())
    torch.autograd.backward(loss)
    optimizer.step()
    optimizer.zero_grad()
    if dist.get_rank() == 0:
        print(f"step {step:2}: loss {loss.item():.3f}")

if dist.get_rank() == 0:
    print(opkiln.torch.report())
dist.destroy_process_group()

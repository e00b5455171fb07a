"""Saves a model's compiled form, or loads it. It does not import opkiln before that."""

import sys
from pathlib import Path

import torch
from torch import nn

route, action, path = sys.argv[1], sys.argv[2], Path(sys.argv[3])
torch._dynamo.config.caching_precompile = route == "precompile"


def loss_of(model, x):
    return model(x).square().sum()


if action == "load":
    torch.compiler.load_cache_artifacts(path.read_bytes())
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.LayerNorm(16))
ours = torch.compile(loss_of, backend="opkiln", dynamic=True)
for rows in (5, 9):
    x = torch.randn(rows, 8)
    found = [torch.autograd.grad(f(model, x), model.parameters()) for f in (ours, loss_of)]
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)
if action == "save":
    path.write_bytes(torch.compiler.save_cache_artifacts()[0])

counters = torch._dynamo.utils.counters
print(counters["stats"]["unique_graphs"], counters["aot_autograd"]["total"])
print(sys.modules["opkiln.torch"].report().regions)

"""One rank of a training job. It saves losses and parameters of a compiled and an eager twin."""

import argparse
import copy
import os
import signal
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import opkiln.torch

STEPS, WIDTH = 8, 520


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x):
        return self.second(self.norm(nn.functional.gelu(self.first(x)))).tanh()


def train(model, optimiser, step, before_update):
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    generator = torch.Generator().manual_seed(dist.get_rank())
    losses = []
    for i in range(STEPS):
        # The later batches have another size, and so need new kernels.
        x = torch.randn(8 if i < STEPS // 2 else 12, WIDTH, generator=generator)
        losses.append(nn.functional.mse_loss(model(x), x.sin()))
        optimiser.zero_grad()
        losses[-1].backward()
        before_update(i)
        step()
        scheduler.step()
    return {"losses": torch.stack(losses), "parameters": [p.data for p in model.parameters()]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kill", type=int, metavar="PID", help="a server to kill midway")
    parser.add_argument("--cut-off", nargs=2, metavar=("RANK", "ADDRESS"), help="of no server")
    args = parser.parse_args()
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    os.environ["OPKILN_HOME"] = str(args.folder / f"node {rank}")
    if args.cut_off and rank == int(args.cut_off[0]):
        os.environ["OPKILN_SERVER"] = args.cut_off[1]

    def kill_server(i):
        if args.kill and i == 2:
            dist.barrier()
            if rank == 0:
                os.kill(args.kill, signal.SIGKILL)

    torch.manual_seed(0)
    model = Model()
    # Buckets this small make Dynamo cut the graph, as it does for a large model.
    theirs, ours = (
        nn.parallel.DistributedDataParallel(copy.deepcopy(model), bucket_cap_mb=1) for _ in range(2)
    )
    # With a smaller epsilon, Adam would blow up the rounding error of a gradient near zero.
    eager, fused = (torch.optim.AdamW(twin.parameters(), 0.01, eps=1e-4) for twin in (theirs, ours))
    step = opkiln.torch.compile_optimizer(fused)
    found = {
        "eager": train(theirs, eager, lambda: eager.step(), lambda _: None),
        "opkiln": train(torch.compile(ours, backend="opkiln"), fused, step, kill_server),
        "graphs": opkiln.torch.report().graphs,
        "traces": torch._dynamo.utils.counters["aot_autograd"]["total"],
        "fused share": opkiln.torch.report().fused_share,
    }
    torch.save(found, args.folder / f"{rank}.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

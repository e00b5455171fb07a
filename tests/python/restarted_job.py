"""One rank of a job whose first attempt has no server and then fails. It saves its fused shares."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore  # noqa: F401 (adds the backend)

import opkiln.torch

folder, absent_server = Path(sys.argv[1]), sys.argv[2]
attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
if attempt == 0:
    os.environ["OPKILN_SERVER"] = absent_server
# gloo may itself trip over what the first attempt left in torchrun's store.
store, rank, ranks = next(dist.rendezvous("env://"))
dist.init_process_group("fake", store=store, rank=rank, world_size=ranks)
torch.compile(lambda w: w.sub_(w.tanh() * 0.37), backend="opkiln")(torch.ones(100))
(folder / f"attempt {attempt}, rank {rank}").write_text(str(opkiln.torch.report().fused_share))
store.set(f"done/{attempt}/{rank}", "")
store.wait([f"done/{attempt}/{other}" for other in range(ranks)])
sys.exit(attempt == 0)

"""Starts a job of several ranks on this machine."""

import os
import subprocess
import sys
from pathlib import Path

from servers import free_address


def torchrun(ranks, script, *arguments, **environment):
    """Returns what the job printed. A relative `script` is beside this file."""
    port = free_address().partition(":")[2]
    launch = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    return subprocess.check_output(
        [*launch, Path(__file__).parent / script, *arguments],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"} | environment,
        text=True,
        timeout=600,
    )

"""Has MindSpore start our build server in the place of its own."""

import functools
import os
from pathlib import Path

from opkiln.client import Client
from opkiln.mindspore import kernel_build_server_akg
from opkiln.mindspore.job_folder import job_folder
from opkiln.mindspore.openmp import shorten_spinning
from opkiln.settings import flag_setting, job_name

_FLAGS = "MS_DEV_GRAPH_KERNEL_FLAGS"
_CACHE = "MS_COMPILER_CACHE_PATH"


@functools.cache
def enable() -> None:
    """Turns fusion on, with kernels from opkiln. Call it before the first graph is compiled."""
    from mindspore.graph import api

    # A bad setting is to raise here, and not in the build server.
    Client()
    flag_setting(None, "OPKILN_STRICT")

    os.environ["OPKILN_JOB"] = job_name()  # The build server is another script.

    flags = os.environ.get(_FLAGS, "")
    if "opt_level" not in flags:
        os.environ[_FLAGS] = f"{flags} --opt_level=2".strip()
    _use_job_folder()
    shorten_spinning()

    # Each new executor takes the folder of this module for the server's.
    api.kernel_build_server = kernel_build_server_akg
    folder = Path(kernel_build_server_akg.__file__).parent
    api._pynative_executor._executor.set_kernel_build_server_dir(f"{folder}{os.sep}")


def _use_job_folder() -> None:
    """The same variable names the place of MindSpore's cache of graphs, which is to stay."""
    if os.environ.get("MS_COMPILER_CACHE_ENABLE") == "1":
        rank = f"rank_{os.environ.get('RANK_ID', '0')}"
        graphs = Path(os.environ.get(_CACHE, ".")).absolute() / rank
        graphs.mkdir(parents=True, exist_ok=True)
        (job_folder() / rank).symlink_to(graphs)
    os.environ[_CACHE] = str(job_folder())

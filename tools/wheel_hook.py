"""Adds the programs and the native modules to the wheel. `./dev` builds them."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, TextIO

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The modules for 3.10 and 3.11, and one for the stable ABI, serve every later Python.
TAG = "cp310-abi3-manylinux_2_28_x86_64"
NOTICE = (
    "opkiln: building from source. The first build installs a toolchain with micromamba, mamba or "
    "conda, and takes about ten minutes on two cores.\n"
)


class ProgramsHook(BuildHookInterface):  # type: ignore[type-arg]  # It differs by release.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("opkiln has no editable install; use `./dev python` in a checkout")
        self._folder = tempfile.TemporaryDirectory()
        _build(Path(self.root), self._folder.name)
        build_data |= {"tag": TAG, "pure_python": False}
        build_data["force_include"][self._folder.name] = "opkiln"

    def finalize(self, _version: str, _build_data: dict[str, Any], _path: str) -> None:
        self._folder.cleanup()


def _build(root: Path, folder: str) -> None:
    # pip's isolation of this interpreter would break conda's, and the toolchain's.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    command = ["bash", str(root / "dev"), "stage", folder]
    with contextlib.ExitStack() as stack:
        outputs: list[TextIO] = [sys.stderr]
        # pip shows a build's output only after it has failed.
        if not sys.stderr.isatty():
            with contextlib.suppress(OSError):
                outputs.append(stack.enter_context(Path("/dev/tty").open("w")))
        build = stack.enter_context(
            subprocess.Popen(
                command,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        )
        for line in itertools.chain([NOTICE], build.stdout or []):
            for output in outputs:
                print(line, end="", file=output, flush=True)
    if build.returncode != 0:
        raise RuntimeError("the build of opkiln's programs failed, as printed above")

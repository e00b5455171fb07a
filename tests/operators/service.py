"""The real programs, with a per-user server of their own."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np


class CommandError(Exception):
    pass


class Service:
    def __init__(self, program, folder, target):
        self.has_f64 = not target.startswith("ascend")
        self._target = target
        self._program = Path(program).absolute()
        self._folder = Path(folder)
        self._environment = {**os.environ, "OPKILN_HOME": str(self._folder / "home")}
        self._environment.pop("OPKILN_SERVER", None)

    def command(self, *arguments):
        done = subprocess.run(
            [self._program, *arguments],
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        if done.returncode == 1:
            raise CommandError(done.stderr)
        assert done.returncode == 0, f"exit code {done.returncode}: {done.stderr}"
        return done.stdout

    def operator_names(self):
        return {op["name"] for op in json.loads(self.command("ops", "--json"))}

    def run(self, text, inputs):
        """Takes and gives arrays by name."""
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            folder = Path(name)
            (folder / "graph.okg").write_text(text)
            for tensor, array in inputs.items():
                np.save(folder / f"{tensor}.npy", array)
            files = ["--inputs", folder, "--outputs", folder / "results"]
            self.command("run", folder / "graph.okg", "--target", self._target, *files)
            return {file.stem: np.load(file) for file in (folder / "results").iterdir()}

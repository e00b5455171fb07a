"""Checks and times opkiln on a GPU. It needs only Python, PyTorch, NumPy and the driver.

Each part is stopped after seven and a half minutes, and writes PART.txt as it goes.
"""

import argparse
import contextlib
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import torch

KIT = Path(__file__).resolve().parent
SECONDS_PER_PART = 450
JOBS = min(8, len(os.sched_getaffinity(0)))


class Part:
    """Runs commands with empty caches, and with their output in one report."""

    def __init__(self, site, scratch, report, is_rehearsal):
        self.is_rehearsal = is_rehearsal
        self.has_failed = False
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("OPKILN_")}
        self.environment |= {
            "PATH": os.pathsep.join([str(site / "opkiln/bin"), os.environ.get("PATH", os.defpath)]),
            "PYTHONPATH": os.pathsep.join([str(site), *sys.path]),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "OPKILN_HOME": str(scratch / "home"),
            "OPKILN_STRICT": "1",
            "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
            "TRITON_CACHE_DIR": str(scratch / "triton"),
            "CUDA_CACHE_DISABLE": "1",
        }
        if is_rehearsal:
            self.environment["CUDA_VISIBLE_DEVICES"] = ""
        self._report = report
        self._deadline = time.monotonic() + SECONDS_PER_PART

    def note(self, text):
        print(text, file=self._report, flush=True)

    def fail(self, reason):
        self.has_failed = True
        self.note(f"FAILED: {reason}")

    def start(self, *command, **variables):
        self.note(f"$ {' '.join(map(str, command))}")
        return subprocess.Popen(
            command,
            cwd=KIT,
            env=self.environment | variables,
            stdout=self._report,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def finish(self, process):
        try:
            if process.wait(self._deadline - time.monotonic()) != 0:
                self.fail(f"{process.args[0]} ended with status {process.returncode}")
        except subprocess.TimeoutExpired:
            self.fail("out of time")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def run(self, *command, **variables):
        self.finish(self.start(*command, **variables))

    @property
    def target(self):
        is_newer = self.is_rehearsal or torch.cuda.get_device_capability() >= (9, 0)
        return "sm_90" if is_newer else "sm_80"


def suite(part):
    """The compiler's kernel suite, against the interpreter."""
    flags = ["--gtest_brief=1", f"--gtest_filter={'*' if part.target == 'sm_90' else '*sm_80'}"]
    if part.is_rehearsal:
        flags.append("--gtest_list_tests")
    sharding = {"GTEST_TOTAL_SHARDS": str(JOBS)}
    shards = [
        part.start("gpu_test", *flags, GTEST_SHARD_INDEX=str(i), **sharding) for i in range(JOBS)
    ]
    for shard in shards:
        part.finish(shard)


def python(part, **variables):
    """Streams, CUDA graphs and torch.compile, against eager mode."""
    flags = ["-v", "--tb=short", "--show-capture=no", "-p", "no:cacheprovider", "-c", os.devnull]
    part.run(
        sys.executable, "-m", "pytest", *flags, f"--rootdir={KIT}", "test_real_gpu.py", **variables
    )


def find_ptxas():
    triton = importlib.util.find_spec("triton")
    bundled = Path(triton.origin).parent.glob("backends/nvidia/bin/ptxas") if triton else []
    return next(iter(bundled), None) or shutil.which("ptxas")


def cubins(part):
    """The examples and the Python tests again, assembled by ptxas and with the driver's JIT off."""
    ptxas = find_ptxas()
    if not ptxas:
        part.fail("ptxas is neither in Triton nor on PATH")
        return
    variables = {"OPKILN_PTXAS": str(ptxas), "CUDA_DISABLE_PTX_JIT": "1"}
    part.run("opkiln", "status", **variables)
    command = ["compile"] if part.is_rehearsal else ["run", "--check"]
    for example in sorted(KIT.glob("examples/*.okg")):
        part.run("opkiln", *command, example, "--target", part.target, **variables)
    python(part, **variables)


def kernels(part, *flags):
    """Kernels beside Inductor's and a plain copy."""
    files = sorted(KIT.glob("cases/*.json"))
    if not files:
        part.fail("this kit was made without the benchmark's requests")
        return
    files = files[:2] if part.is_rehearsal else files
    part.run(sys.executable, "kernel_speed.py", *files, f"--jobs={JOBS}", *flags)


def tuned(part):
    """The same, and beside Inductor's autotuned kernels."""
    kernels(part, "--peer=tuned")


def training(part):
    """A transformer's step beside eager mode and Inductor, with and without CUDA graphs."""
    part.run(sys.executable, "training_speed.py")


PARTS = {part.__name__: part for part in (suite, python, cubins, kernels, tuned, training)}


def run_part(name, site, args):
    path, start = args.reports / f"{name}.txt", time.monotonic()
    path.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch, path.open("a") as report:
        part = Part(site, Path(scratch), report, args.rehearse)
        device = "a rehearsal on the CPU" if args.rehearse else torch.cuda.get_device_name()
        part.note(f"{(KIT / 'VERSION').read_text().strip()}, PyTorch {torch.__version__}, {device}")
        try:
            PARTS[name](part)
        finally:
            subprocess.run(["opkiln", "stop"], env=part.environment, check=False)
        verdict = "FAILED" if part.has_failed else "passed"
        part.note(verdict)
    print(f"{name}: {verdict} in {time.monotonic() - start:.0f} s; see {path}", flush=True)
    return not part.has_failed


def main():
    listing = "\n".join(f"  {name:10}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=f"{__doc__}\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--reports", type=Path, default=Path("reports"), metavar="FOLDER")
    parser.add_argument("--rehearse", action="store_true", help="run what can run on the CPU")
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()!r}")
    if not args.rehearse and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU; --rehearse runs without one")
    args.reports.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as site, tarfile.open(KIT / "site.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member  # The kit's own files.
        archive.extractall(site)
        passed = [run_part(name, Path(site), args) for name in args.parts or PARTS]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()

"""Checks and times graph-kernel requests, beside Inductor and a plain copy.

It needs the corpus's `graph_kernel` module. docs/gpu.md gives the method.
"""

import argparse
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import graph_kernel as gk
import torch
from timing import DEVICE, microseconds, milliseconds
from torch.fx.experimental.proxy_tensor import make_fx

import opkiln

LARGE_BYTES = 100e6  # Twice an H100's L2 cache.
TARGET = "cuda" if DEVICE == "cuda" else "host"
TUNING = {"max_autotune_pointwise": True, "coordinate_descent_tuning": True}


class Case:
    """One request, with its tensors on the device and its kernel launched once."""

    def __init__(self, file):
        self.request = gk.load(file)
        self.inputs = gk.make_inputs(self.request)
        self.tensors = {k: torch.tensor(v, device=DEVICE) for k, v in self.inputs.items()}
        for result in self.request["output_desc"]:
            dtype = getattr(torch, result["data_type"])
            poison = float("nan") if dtype.is_floating_point else 1
            blank = torch.full(result["shape"], poison, dtype=dtype, device=DEVICE)
            self.tensors.setdefault(result["tensor_name"], blank)
        self.first_ms, _ = milliseconds(lambda: self._compile_and_launch(file))

    def _compile_and_launch(self, file):
        self.kernel = opkiln.Client().compile(file, target=TARGET)
        self.launch()

    def launch(self):
        inputs = [self.tensors[parameter.name] for parameter in self.kernel.inputs]
        self.kernel(*inputs, out=[self.tensors[output.name] for output in self.kernel.outputs])


def problems_of(file):
    try:
        case = Case(file)
        opkiln.check_gpus()
    except opkiln.Error as error:
        return [str(error)]
    names = [result["tensor_name"] for result in gk.results_of(case.request)]
    got = {name: case.tensors[name].cpu().numpy() for name in names}
    return gk.mismatches(case.request, case.inputs, got)


def check(files, jobs):
    # NumPy's answers are what takes the time.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        found = dict(zip(files, pool.map(problems_of, files), strict=True))
    failed = {file: problems for file, problems in found.items() if problems}
    for file, problems in failed.items():
        print(f"{file.stem}: {problems[0]}")
    print(f"{len(files) - len(failed)} agree with NumPy, {len(failed)} do not", flush=True)
    return not failed


def inductor(case, options):
    """The milliseconds until Inductor's kernels have first run, and their time."""

    class Torch(gk.Arrays):
        def cast(self, x, dtype):
            return x.to(getattr(torch, dtype))

        def literal(self, value, dtype):
            return torch.full((), value, dtype=getattr(torch, dtype), device=DEVICE)

        def transpose(self, x, perm):
            return x.permute(perm)

    def function(*tensors):
        given = dict(zip(case.inputs, tensors, strict=True))
        results = gk.evaluate(case.request, given, Torch(torch, "float32"))
        return [given[k].copy_(v) if k in given else v.contiguous() for k, v in results.items()]

    tensors = [torch.tensor(array, device=DEVICE) for array in case.inputs.values()]
    graph = make_fx(function, tracing_mode="fake")(*tensors)

    def compile_and_run():
        kernel = torch._inductor.compile(graph, tensors, options)
        kernel(*tensors)
        return kernel

    wall, kernel = milliseconds(compile_and_run)
    return wall, microseconds(lambda: kernel(*tensors))


def measure(case, peer):
    size = gk.io_bytes(case.request)
    source = torch.rand(size // 8, device=DEVICE)
    target = torch.empty_like(source)
    row = {"MB": size / 1e6, "opkiln us": microseconds(case.launch)}
    # In a CUDA graph, the driver's own copy can be slower than a kernel that does the same.
    copies = (lambda: target.copy_(source), lambda: torch.neg(source, out=target))
    row["copy us"] = min(map(microseconds, copies))
    row["opkiln ms"] = case.first_ms
    if peer != "none":
        row["inductor ms"], row["inductor us"] = inductor(case, {})
    if peer == "tuned":
        row["tuned us"] = inductor(case, TUNING)[1]
    return row


def summarise(rows):
    def report(label, ratios):
        if ratios:
            print(f"{label}: {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")

    large = [row for row in rows if row["MB"] * 1e6 >= LARGE_BYTES]
    report("speed of a copy, on large cases", [r["copy us"] / r["opkiln us"] for r in large])
    raced = [row for row in rows if "inductor us" in row]
    report("speed of Inductor's kernels", [r["inductor us"] / r["opkiln us"] for r in raced])
    best = [min(r["inductor us"], r["tuned us"]) / r["opkiln us"] for r in raced if "tuned us" in r]
    report("speed of its kernels at their best", best)
    report("speed of its compiles", [r["inductor ms"] / r["opkiln ms"] for r in raced])


def time_cases(files, peer):
    """Compile times are cold only if every cache is empty, as run.py leaves them."""
    x = torch.ones(64, 64, device=DEVICE)
    opkiln.Client().compile("input x: f32[64, 64]; output y = -x", target=TARGET)(x)
    if peer != "none":
        torch.compile(lambda x: x.sin().sum(0))(x)
    rows = []
    for file in files:
        rows.append(measure(Case(file), peer))
        if len(rows) == 1:
            print(f"{'':24}" + "".join(f"{column:>12}" for column in rows[0]))
        print(
            f"{file.stem[-24:]:24}" + "".join(f"{x:12.1f}" for x in rows[-1].values()), flush=True
        )
    summarise(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--peer", choices=["none", "default", "tuned"], default="default")
    parser.add_argument("--jobs", type=int, default=8, help="processes that check the results")
    args = parser.parse_args()
    time_cases(args.files, args.peer)
    sys.exit(not check(args.files, args.jobs))


if __name__ == "__main__":
    main()

"""Checks and times graph-kernel requests on a GPU, beside Inductor and a device-to-device copy.

  compare.py pack FOLDER FILE...    compiles with the opkiln on PATH; needs no GPU
  compare.py check FOLDER           runs each kernel and compares it with NumPy
  compare.py time FOLDER            checks, then times

`pack` needs the opkiln package, and the corpus's `graph_kernel` module on PYTHONPATH. It copies
both into FOLDER, with this script. So FOLDER/compare.py needs only PyTorch and NumPy, under the
same minor version of Python. docs/gpu.md gives the method.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path

import graph_kernel as gk

import opkiln

LAUNCHES_PER_GRAPH = 20
REPLAYS = 15
LARGE_BYTES = 100e6  # Twice an H100's L2 cache.


def milliseconds(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return (time.perf_counter() - start) * 1e3, result


def copy_programs(folder):
    for file in (__file__, gk.__file__):
        shutil.copy(file, folder)
    shutil.copytree(Path(opkiln.__file__).parent, folder / "opkiln", dirs_exist_ok=True)
    # The package reads its version from this.
    record = folder / f"opkiln-{opkiln.__version__}.dist-info"
    record.mkdir(exist_ok=True)
    (record / "METADATA").write_text(metadata.distribution("opkiln").read_text("METADATA"))


def pack(args):
    args.folder.mkdir(parents=True, exist_ok=True)
    copy_programs(args.folder)
    client, cases = opkiln.Client(local_cache_mib=0), {}
    for file in args.files:
        request = gk.load(file)
        if not gk.covered(request) or gk.io_bytes(request) > args.max_mb * 1e6:
            continue
        shutil.copyfile(file, args.folder / file.name)
        command = ["opkiln", "compile", file, "--target", args.target, "--json"]
        wall, reply = milliseconds(subprocess.check_output, command)
        cases[file.stem] = {"ms": None if json.loads(reply)["cache_hit"] else wall}
        [kernel] = client.fetch([file], target=args.target)
        if isinstance(kernel, opkiln.Error):
            raise kernel
        (args.folder / f"{file.stem}.kernel").write_bytes(kernel.encode())
    (args.folder / "cases.list").write_text(json.dumps(cases))


class Case:
    """One request, with its kernel loaded and its tensors on the GPU."""

    def __init__(self, folder, name):
        import torch

        self.request = gk.load(folder / f"{name}.json")
        self.inputs = gk.make_inputs(self.request)
        self.tensors = {k: torch.from_numpy(v).cuda() for k, v in self.inputs.items()}
        for result in self.request["output_desc"]:
            dtype = getattr(torch, result["data_type"])
            poison = float("nan") if dtype.is_floating_point else 1
            blank = torch.full(result["shape"], poison, dtype=dtype, device="cuda")
            self.tensors.setdefault(result["tensor_name"], blank)
        compiled = opkiln.CompiledKernel.decode((folder / f"{name}.kernel").read_bytes())
        self.load_ms, _ = milliseconds(lambda: opkiln.kernel.load(compiled).load(0))
        self.kernel = opkiln.Kernel(compiled)

    def launch(self):
        inputs = [self.tensors[parameter.name] for parameter in self.kernel.inputs]
        self.kernel(*inputs, out=[self.tensors[output.name] for output in self.kernel.outputs])

    def problems(self):
        self.launch()
        names = [result["tensor_name"] for result in gk.results_of(self.request)]
        got = {name: self.tensors[name].cpu().numpy() for name in names}
        try:
            opkiln.check_gpus()  # The copies have waited for the kernel.
        except opkiln.KernelError as error:
            return [str(error)]
        return gk.mismatches(self.request, self.inputs, got)


def problems_of(folder, name):
    return Case(folder, name).problems()


def check(args):
    cases = json.loads((args.folder / "cases.list").read_text())
    # NumPy's answers are what takes the time.
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        found = {k: pool.submit(problems_of, args.folder, k) for k in cases}
        failed = {name: future.result() for name, future in found.items() if future.result()}
    for name, problems in failed.items():
        print(f"{name}: {problems[0]}")
    print(f"{len(cases) - len(failed)} passed, {len(failed)} failed", flush=True)
    if failed:
        sys.exit(1)


def microseconds(call):
    """The median time of one call on the device, with no gaps that the CPU leaves."""
    import torch

    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(LAUNCHES_PER_GRAPH):
            call()
    times = []
    for _ in range(REPLAYS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3 / LAUNCHES_PER_GRAPH)
    return statistics.median(times)


def inductor(case, options):
    """The milliseconds until Inductor's kernels have first run, and their time."""
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    class Torch(gk.Arrays):
        def cast(self, x, dtype):
            return x.to(getattr(torch, dtype))

        def literal(self, value, dtype):
            return torch.full((), value, dtype=getattr(torch, dtype), device="cuda")

        def transpose(self, x, perm):
            return x.permute(perm)

    def function(*tensors):
        given = dict(zip(case.inputs, tensors, strict=True))
        results = gk.evaluate(case.request, given, Torch(torch, "float32"))
        return [given[k].copy_(v) if k in given else v.contiguous() for k, v in results.items()]

    tensors = [torch.from_numpy(array).cuda() for array in case.inputs.values()]
    graph = make_fx(function, tracing_mode="fake")(*tensors)

    def compile_and_run():
        kernel = torch._inductor.compile(graph, tensors, options)
        kernel(*tensors)
        return kernel

    wall, kernel = milliseconds(compile_and_run)
    return wall, microseconds(lambda: kernel(*tensors))


def measure(case, args):
    import torch

    size = gk.io_bytes(case.request)
    source = torch.rand(size // 8, device="cuda")
    target = torch.empty_like(source)
    row = {"MB": size / 1e6, "opkiln us": microseconds(case.launch)}
    # In a CUDA graph, the driver's own copy can be slower than a kernel that does the same.
    copies = (lambda: target.copy_(source), lambda: torch.neg(source, out=target))
    row["copy us"] = min(map(microseconds, copies))
    row["load ms"] = case.load_ms
    if args.peer != "none":
        row["inductor ms"], row["inductor us"] = inductor(case, {})
    if args.peer == "tuned":
        tuning = {"max_autotune_pointwise": True, "coordinate_descent_tuning": True}
        row["tuned us"] = inductor(case, tuning)[1]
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
    cold = [r["inductor ms"] / (r["pack ms"] + r["load ms"]) for r in raced if r["pack ms"]]
    report("speed of its compiles", cold)


def time_cases(args):
    if not args.unchecked:
        check(args)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(
            TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1"
        )
        import torch

        if args.peer != "none":
            torch.compile(lambda x: x.sin().sum(0))(torch.ones(64, 64, device="cuda"))
        print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
        rows = []
        for name, packed in json.loads((args.folder / "cases.list").read_text()).items():
            rows.append(measure(Case(args.folder, name), args) | {"pack ms": packed["ms"] or 0})
            if len(rows) == 1:
                print(f"{'':24}" + "".join(f"{column:>12}" for column in rows[0]))
            print(f"{name[-24:]:24}" + "".join(f"{x:12.1f}" for x in rows[-1].values()), flush=True)
    summarise(rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for name, function in (("pack", pack), ("check", check), ("time", time_cases)):
        parsers[name] = commands.add_parser(name)
        parsers[name].add_argument("folder", type=Path)
        parsers[name].set_defaults(function=function)
    parsers["pack"].add_argument("files", nargs="+", type=Path)
    parsers["pack"].add_argument("--target", default="sm_90")
    parsers["pack"].add_argument("--max-mb", type=float, default=400)
    for name in ("check", "time"):
        parsers[name].add_argument("--jobs", type=int, default=8)
    parsers["time"].add_argument("--peer", choices=["none", "default", "tuned"], default="default")
    parsers["time"].add_argument("--unchecked", action="store_true")
    args = parser.parse_args()
    args.function(args)


if __name__ == "__main__":
    main()

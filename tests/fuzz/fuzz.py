"""Runs the fuzzers under ASan and UBSan, from seeds made of the examples."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FUZZERS = ("text_form", "graph_kernel", "validator", "artifact_loader")
LIMITS = ("-max_len=16384", "-timeout=30", "-rss_limit_mb=3000")


def seeds(more_requests):
    """Pairs of a fuzzer and an input."""
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"OPKILN_HOME": home, "OPKILN_SERVER": ""}

        def opkiln(*arguments):
            return subprocess.check_output(["opkiln", *arguments], env=environment)

        files = [*(ROOT / "examples").glob("*.okg"), *(ROOT / "examples").glob("*.json")]
        requests = [file.read_bytes() for file in (*files, *more_requests)]
        requests += [op["example"].encode() for op in json.loads(opkiln("ops", "--json"))]
        for request in requests:
            yield "graph_kernel" if b'"op_desc"' in request else "text_form", request
            converted = subprocess.run(
                ROOT / "bazel-bin/tests/fuzz/to_message", input=request, capture_output=True
            )
            yield "validator", converted.stdout
        for file in files:
            opkiln("compile", file, "-o", f"{home}/artifact")
            yield "artifact_loader", Path(home, "artifact").read_bytes()
        opkiln("stop")


def run(name, args):
    command = [args.programs / name, args.work / name, f"-max_total_time={args.seconds}", *LIMITS]
    log = args.work / f"{name}.log"
    with log.open("w") as output:
        failed = subprocess.call([*command, f"-artifact_prefix={args.work}/{name}-"], stderr=output)
    summary = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log.read_text(errors="replace"))
    outcome = f"FAILED; see {log}" if failed else f"{summary[1]} inputs, {summary[2]} edges, clean"
    print(f"{name}: {outcome}", flush=True)
    return failed


def main():
    parser = argparse.ArgumentParser("./dev fuzz", description=__doc__)
    parser.add_argument("--programs", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, help="keeps the inputs, the logs and the findings")
    parser.add_argument("--only", action="append", choices=FUZZERS)
    parser.add_argument("--seconds", type=int, default=600, help="for each fuzzer")
    parser.add_argument("requests", nargs="*", type=Path, help="more seeds")
    args = parser.parse_args()
    for name, seed in seeds(args.requests):
        (args.work / name).mkdir(parents=True, exist_ok=True)
        (args.work / name / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit(any(list(pool.map(lambda name: run(name, args), args.only or FUZZERS))))


if __name__ == "__main__":
    main()

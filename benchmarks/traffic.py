"""Checks graph files on the Ascend simulator, and compares the bytes moved with the least possible.

That is each argument once if a kernel loads it, and once more if one stores it. It needs opkiln
on PATH.
"""

import argparse
import math
import re
import subprocess
from pathlib import Path

TARGET = ["--target", "ascend-910b"]


def opkiln(*arguments):
    return subprocess.check_output(["opkiln", *arguments, *TARGET], text=True)


def least_bytes(file):
    explained = opkiln("explain", file)
    kernels = explained[explained.index("== tile") :]
    total = 0
    for slot, bits, shape in re.findall(
        r"^//   (\d+): [a-z]+(\d*)\[(.*?)\]", kernels, re.MULTILINE
    ):
        size = int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", shape)))
        total += size * ((f"= arg{slot}[" in kernels) + (f"\n  arg{slot}[" in kernels))
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="with static shapes")
    print("| Case | Bytes moved | Buffer used | Cores |\n| --- | ---: | ---: | ---: |")
    for file in parser.parse_args().files:
        report = opkiln("run", file, "--check").splitlines()[0]
        loaded, stored, used, buffer, _, cores = map(int, re.findall(r"\d+", report))
        ratio = (loaded + stored) / least_bytes(file)
        print(f"| {file.stem} | {ratio:.3f}x | {used / buffer:.0%} | {cores} |", flush=True)


if __name__ == "__main__":
    main()

"""Runs the formatters and linters, for `./dev lint` and `./dev format`, in the checkout's root."""

import argparse
import functools
import hashlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CPP = ("*.cc", "*.h")
STARLARK = ("BUILD", "WORKSPACE", "*.BUILD", "*.bzl")
PYTHON = ("*.py", "*.pyi")
SHELL = ("*.sh", "dev", ".ci/run")

# Most of clang-tidy's time goes on headers, so it takes up to this many neighbours as one file.
MAX_JOINED_SOURCES = 16

INCLUDE_ROOTS = (Path(), Path("bazel-bin"), Path("bazel-bin/proto"))
QUOTED_INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def all_files() -> list[Path]:
    """Works in an unpacked archive too, so it does not ask git."""
    found = [Path(".ci/run")]
    for folder, subfolders, names in Path().walk():
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "bazel-"))]
        found += [folder / name for name in names]
    return sorted(found)


def matching(files: list[Path], patterns: tuple[str, ...]) -> list[Path]:
    return [file for file in files if any(file.match(pattern) for pattern in patterns)]


def run(command: str, files: list[Path]) -> bool:
    if not files:
        return True
    print(f"{command} ({len(files)} files)", flush=True)
    return subprocess.run([*command.split(), *files], check=False).returncode == 0


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    names = [name.decode() for name in QUOTED_INCLUDE.findall(file.read_bytes())]
    return [root / name for name in names for root in INCLUDE_ROOTS if (root / name).is_file()]


def with_includes(source: Path) -> list[Path]:
    """The source and every header of the project that it includes, directly or not."""
    found = [source]
    for file in found:
        found += [header for header in direct_includes(file) if header not in found]
    return found


def compiler_flags() -> list[str]:
    prefix = os.environ["CONDA_PREFIX"]
    # clang-tools comes without Clang's own <stddef.h> and the like. GCC's serve, except for the
    # intrinsics, so libraries are made to take their portable paths.
    gcc_headers = next(Path(prefix).glob("lib/gcc/*/*/include"))
    return [
        f"-idirafter{gcc_headers}",
        "-U__SSE__",
        "-U__SSE2__",
        "-std=c++20",
        "-DNDEBUG",
        "-DCLI11_COMPILE",
        "--target=x86_64-conda-linux-gnu",
        f"--gcc-toolchain={prefix}",
        f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot",
        f"-isystem{prefix}/include",
        f"-isystem{prefix}/include/python3.12",
        f"-isystem{prefix}/lib/python3.12/site-packages/nanobind/include",
        "-I.",
        *(f"-isystem{root}" for root in INCLUDE_ROOTS[1:]),
    ]


def receipt_for(source: Path, cache: Path) -> Path:
    """Exists if clang-tidy has passed before on the very same inputs."""
    # These pin clang-tidy and every header from outside the project.
    settings = [Path(".clang-tidy"), Path("tools/linters.yml"), Path("environment.yml")]
    contents = [(str(file), file.read_bytes()) for file in settings + with_includes(source)]
    return cache / hashlib.sha256(repr((compiler_flags(), contents)).encode()).hexdigest()


def run_tidy(source: Path) -> subprocess.CompletedProcess[str]:
    command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", str(source), "--"]
    return subprocess.run(command + compiler_flags(), capture_output=True, text=True, check=False)


def joined(sources: list[Path]) -> str:
    """One text, in which no source repeats an include of an earlier one."""
    lines: list[str] = []
    for source in sources:
        included = {line for line in lines if line.startswith("#include")}
        lines += [line for line in source.read_text().splitlines() if line not in included]
    return "\n".join(lines) + "\n"


def pass_together(sources: list[Path]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as file:
        file.write(joined(sources))
        file.flush()
        result = run_tidy(Path(file.name))
    if result.returncode:
        cause = re.search("error: .*|$", result.stdout)
        print(f"{sources[0].parent}: checking one by one, after {cause and cause[0]}", flush=True)
    return result.returncode == 0


def passes_alone(source: Path) -> bool:
    result = run_tidy(source)
    if result.returncode:
        print(f"{result.stdout}{result.stderr}", end="", flush=True)
    return result.returncode == 0


def tidy_group(sources: list[Path], cache: Path) -> bool:
    """If the joined sources fail, each is checked alone, for findings with their real lines."""
    together = len(sources) > 1 and pass_together(sources)
    passed = [source for source in sources if together or passes_alone(source)]
    for source in passed:
        receipt_for(source, cache).touch()
    return passed == sources


def group_of(source: Path) -> tuple[Path, bool]:
    """The sources of one Bazel package can be joined, but for those that are programs."""
    if re.search(r"^(int main|extern \"C\")", source.read_text(), re.MULTILINE):
        return source, False
    package = next(folder for folder in source.parents if (folder / "BUILD").is_file())
    return package, source.name.endswith("_test.cc")


def tidy(files: list[Path], cache: Path) -> bool:
    """Headers are checked through the sources that include them."""
    sources = matching(files, ("*.cc",))
    if not sources:
        return True
    print(f"clang-tidy ({len(sources)} files)", flush=True)
    cache.mkdir(parents=True, exist_ok=True)
    unchecked = [source for source in sources if not receipt_for(source, cache).exists()]
    groups = [
        list(group)
        for _, neighbours in itertools.groupby(sorted(unchecked, key=group_of), group_of)
        for group in itertools.batched(neighbours, MAX_JOINED_SOURCES)
    ]
    groups.sort(key=len, reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(functools.partial(tidy_group, cache=cache), groups)))


def format_files(files: list[Path]) -> dict[str, bool]:
    return {
        "clang-format": run("clang-format -i", matching(files, CPP)),
        "buildifier": run("buildifier", matching(files, STARLARK)),
        "ruff format": run("ruff format --quiet", matching(files, PYTHON)),
    }


def lint_files(files: list[Path], cache: Path) -> dict[str, bool]:
    python = matching(files, PYTHON)
    typed = [file for file in python if file.parts[0] not in ("tests", "benchmarks")]
    return {
        "clang-format": run("clang-format --dry-run --Werror", matching(files, CPP)),
        "buildifier": run("buildifier -mode=check -lint=warn", matching(files, STARLARK)),
        "shellcheck": run("shellcheck", matching(files, SHELL)),
        "ruff format": run("ruff format --quiet --diff", python),
        "ruff check": run("ruff check --quiet", python),
        "mypy": run(f"mypy --strict --python-executable {sys.executable}", typed),
        "clang-tidy": tidy(files, cache),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders; by default, all")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--format", action="store_true", help="rewrite files instead of checking")
    mode.add_argument("--cache", type=Path, help="where to note the files that passed clang-tidy")
    args = parser.parse_args()

    known = all_files()
    files = [] if args.paths else known
    for path in args.paths:
        below = [file for file in known if file.absolute().is_relative_to(path.absolute())]
        if not below:
            parser.error(f"{path} is not a file or folder of the project")
        files += below
    results = format_files(files) if args.format else lint_files(files, args.cache)
    failed = [tool for tool, passed in results.items() if not passed]
    print(f"failed: {', '.join(failed)}" if failed else "ok")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""Runs the formatters and linters, for `./dev lint` and `./dev format`, in the checkout's root."""

import argparse
import functools
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CPP = ("*.cc", "*.h")
STARLARK = ("BUILD", "WORKSPACE", "*.BUILD", "*.bzl")
PYTHON = ("*.py", "*.pyi")
SHELL = ("*.sh", "dev", ".ci/run")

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
        "--target=x86_64-conda-linux-gnu",
        f"--gcc-toolchain={prefix}",
        f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot",
        f"-isystem{prefix}/include",
        f"-isystem{prefix}/include/python3.12",
        f"-isystem{prefix}/lib/python3.12/site-packages/nanobind/include",
        "-I.",
        *(f"-isystem{root}" for root in INCLUDE_ROOTS[1:]),
    ]


def tidy_one(source: Path, cache: Path) -> bool:
    """Runs clang-tidy, unless it has passed before on the very same inputs."""
    flags = compiler_flags()
    configs = [folder / ".clang-tidy" for folder in source.parents]
    # These pin clang-tidy and every header from outside the project.
    pins = [Path("tools/linters.yml"), Path("environment.yml")]
    inputs = [*pins, *filter(Path.is_file, configs), *with_includes(source)]
    contents = [(str(file), file.read_bytes()) for file in inputs]
    receipt = cache / hashlib.sha256(repr((flags, contents)).encode()).hexdigest()
    if receipt.exists():
        return True
    command = ["clang-tidy", "--quiet", str(source), "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        print(f"{result.stdout}{result.stderr}", end="", flush=True)
        return False
    receipt.touch()
    return True


def tidy(files: list[Path], cache: Path) -> bool:
    """Headers are checked through the sources that include them."""
    sources = matching(files, ("*.cc",))
    if not sources:
        return True
    print(f"clang-tidy ({len(sources)} files)", flush=True)
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(functools.partial(tidy_one, cache=cache), sources))
    return all(passed)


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

"""Copies programs to PREFIX/bin, and the libraries that they take from the toolchain to
PREFIX/lib/opkiln, where they cannot shadow another program's. The result can be moved.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

TOOLCHAIN = Path(os.environ["CONDA_PREFIX"])
# Compiled into the programs or the Python modules, so no library names them.
COMPILED_IN = ("cli11", "cpp-httplib", "llvmdev", "nanobind", "nlohmann_json")

# The C++ library is newer than an old system's. Under names of its own, it cannot be mixed up with
# one that LD_PRELOAD brings, and auditwheel sees that the system's is not needed. The loader
# compares a version's stored hash and its name, so renaming both sides keeps them matched.
PRIVATE_NAMES = {
    b"libstdc++.so.6\0": b"libopkc++.so.6\0",
    b"GLIBCXX_3.4": b"OPKNCXX_3.4",
    b"CXXABI_1.3": b"OPKABI_1.3",
}


def libraries_of(programs: list[Path]) -> list[Path]:
    listing = subprocess.check_output(["ldd", *programs], env={"PATH": os.defpath}, text=True)
    found = {Path(name) for name in re.findall(r"=> (.*) \(0x[0-9a-f]+\)", listing)}
    return sorted(path for path in found if path.is_relative_to(TOOLCHAIN))


def renamed(data: bytes) -> bytes:
    for name, private in PRIVATE_NAMES.items():
        data = data.replace(name, private)
    return data


def without_toolchain_path(data: bytes) -> bytes:
    """OpenSSL would read its settings, and so load code, from a path that anybody may own there."""
    path = bytes(TOOLCHAIN)
    return data.replace(path, b"/dev/null".ljust(len(path), b"/"))


def place(source: Path, folder: Path, rpath: str | None) -> None:
    """Renames, because a running server may have the old file mapped."""
    target = folder / renamed(os.fsencode(source.name) + b"\0")[:-1].decode()
    draft = target.with_name(f".{target.name}.new")
    subprocess.run(["strip", "--strip-unneeded", "-o", draft, source], check=True)
    draft.chmod(0o755)
    # Unlike RUNPATH, RPATH wins over LD_LIBRARY_PATH, which may hold another protobuf.
    search = ["--force-rpath", "--set-rpath", rpath] if rpath else ["--remove-rpath"]
    subprocess.run(["patchelf", *search, draft], check=True)
    data = without_toolchain_path(draft.read_bytes())
    draft.write_bytes(renamed(data) if rpath else data)
    draft.replace(target)


def copy_licences(libraries: list[Path], folder: Path) -> None:
    """Of each conda package that a library comes from, or that is compiled in."""
    wanted = {f"lib/{library.name}" for library in libraries}
    lines = []
    for record in sorted(TOOLCHAIN.glob("conda-meta/*.json")):
        package = json.loads(record.read_bytes())
        if package["name"] not in COMPILED_IN and wanted.isdisjoint(package["files"]):
            continue
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        # Absent once conda's cache of packages has been cleaned.
        for texts in Path(package["extracted_package_dir"]).glob("info/licenses"):
            shutil.copytree(texts, folder / package["name"], dirs_exist_ok=True)
    folder.mkdir(exist_ok=True)
    (folder / "PACKAGES").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("programs", nargs="+", type=Path)
    parser.add_argument("--modules", nargs="+", type=Path, default=[], help="to put in PREFIX")
    args = parser.parse_args()
    programs_folder, libraries_folder = args.prefix / "bin", args.prefix / "lib/opkiln"
    for folder in (programs_folder, libraries_folder):
        folder.mkdir(parents=True, exist_ok=True)
    libraries = libraries_of(args.programs)
    for library in libraries:
        place(library, libraries_folder, "$ORIGIN")
    copy_licences(libraries, libraries_folder / "licences")
    for module in args.modules:
        place(module, args.prefix, None)
    for program in args.programs:
        place(program, programs_folder, "$ORIGIN/../lib/opkiln")
        print(f"installed {programs_folder / program.name}")


if __name__ == "__main__":
    main()

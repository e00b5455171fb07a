"""The wheel alone, in new venvs that are never activated, with an empty environment.

A mount namespace hides the toolchain and the checkout, and puts glibc 2.28 in the system's place.
"""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

WHEEL, DEV_HOME = Path(os.environ["TEST_WHEEL"]), Path(os.environ["TEST_DEV_HOME"])
CHECKOUT = Path(__file__).resolve().parents[2]
UNSHARE = ["unshare", "--map-root-user", "--mount"]

KERNEL = """if True:
    import os, subprocess, sys
    import numpy as np
    import opkiln

    assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"
    assert opkiln.__file__.startswith(sys.prefix)
    try:
        kernel = opkiln.Client().compile("input x: f32[n]; output y = x * x + 1")
        assert kernel(np.arange(3, dtype=np.float32)).tolist() == [1, 2, 5]
        try:
            kernel(np.ones(3))
        except opkiln.ArgumentError as error:  # From a C++ exception.
            print(error)
        exec(sys.argv[1])
    finally:
        subprocess.run([sys.executable, f"{sys.prefix}/bin/opkiln", "stop"], check=True)
"""
STEP = """if True:
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.LayerNorm(8))
    x = torch.randn(4, 8, requires_grad=True)
    ours = torch.compile(model, backend="opkiln", options={"strict": True})
    torch.testing.assert_close(*(torch.autograd.grad(f(x).sin().sum(), x) for f in (ours, model)))
    assert opkiln.torch.report().regions > 0
"""


def test_it_is_small_and_needs_only_numpy():
    assert WHEEL.stat().st_size <= 50e6
    with zipfile.ZipFile(WHEEL) as wheel:
        (metadata,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        lines = wheel.read(metadata).decode().splitlines()
        needs = [line for line in lines if line.startswith("Requires-Dist") and "extra" not in line]
        assert needs == ["Requires-Dist: numpy>=1.25"]
        for name in wheel.namelist():
            assert bytes(DEV_HOME) not in wheel.read(name), name


def test_auditwheel_agrees_with_its_tag():
    shown = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", WHEEL], text=True)
    needed = re.search(r'platform tag: "manylinux_2_(\d+)_x86_64"', " ".join(shown.split()))
    assert WHEEL.stem.endswith("manylinux_2_28_x86_64")
    assert needed, shown
    assert int(needed[1]) <= 28


def new_venv(version, folder):
    """It sees NumPy, and for 3.12 PyTorch too, but nothing else that it could lack."""
    python = DEV_HOME / f"python{version}/bin/python"
    subprocess.run(
        [python, "-m", "venv", "--without-pip", "--system-site-packages", folder],
        env={},
        check=True,
    )
    if version == "3.12":
        (folder / "lib/python3.12/site-packages/torch.pth").write_text(
            sysconfig.get_path("purelib")
        )
    install = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-index", WHEEL]
    subprocess.run(install, env={}, check=True)
    return folder / "bin/python"


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12"])
def test_it_runs_alone_on_the_oldest_glibc(version, tmp_path):
    if subprocess.run([*UNSHARE, "true"], check=False).returncode != 0:
        pytest.skip("needs user namespaces")
    python = new_venv(version, tmp_path / "a venv")
    (tmp_path / "glibc").mkdir()
    mounts = [
        ["--bind", DEV_HOME / "env/x86_64-conda-linux-gnu/sysroot/lib64", tmp_path / "glibc"],
        ["-t", "tmpfs", "none", DEV_HOME / "env"],
        ["-t", "tmpfs", "none", CHECKOUT],
        ["-t", "tmpfs", "none", "/var/tmp"],
        ["--bind", os.devnull, "/etc/ld.so.cache"],
        ["--bind", tmp_path / "glibc", "/lib64"],  # From here on, the system's programs cannot run.
    ]
    setup = " && ".join(shlex.join(["mount", *map(str, mount)]) for mount in mounts)
    program = [python, "-I", "-c", KERNEL, STEP if version == "3.12" else ""]
    command = [*UNSHARE, "sh", "-c", f'{setup} && unset PATH PWD && exec "$@"', "sh", *program]
    done = subprocess.run(
        command, env={"PATH": os.defpath}, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "f64[3]" in done.stdout

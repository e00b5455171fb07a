"""One round of `./dev chaos`, without its limit on how late a metric may be."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from servers import PATIENCE


def test_no_fault_fails_a_request_or_hides_from_the_metrics(monkeypatch):
    if subprocess.call(["unshare", "-Urm", "true"]) != 0:
        pytest.skip("user namespaces are not allowed")
    here = Path(__file__).parent
    monkeypatch.setenv("PYTHONPATH", str(here.with_name("support")), prepend=os.pathsep)
    flags = ["--minutes=0", f"--limit={PATIENCE}"]
    subprocess.check_call(["unshare", "-Urm", sys.executable, here / "chaos.py", *flags])

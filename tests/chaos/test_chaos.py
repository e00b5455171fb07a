"""One round of `./dev chaos`, without its limit on how late a metric may be."""

import os
import subprocess
import sys
from pathlib import Path

from servers import PATIENCE


def test_no_fault_fails_a_request_or_hides_from_the_metrics(monkeypatch, unshare):
    here = Path(__file__).parent
    monkeypatch.setenv("PYTHONPATH", str(here.with_name("support")), prepend=os.pathsep)
    flags = ["--minutes=0", f"--limit={PATIENCE}"]
    subprocess.check_call([*unshare, sys.executable, here / "chaos.py", *flags])

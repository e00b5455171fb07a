"""The examples for other libraries, as their users run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ranks import torchrun
from servers import free_address

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/python"


def output_of(*arguments, **environment):
    settings = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"} | environment
    return subprocess.check_output([sys.executable, *arguments], env=settings, text=True)


def assert_learns(output):
    losses = [float(loss) for loss in re.findall(r"^step +\d+: loss (\S+)", output, re.MULTILINE)]
    assert losses[-1] < 0.95 * losses[0], output


def assert_learns_on_kernels(output):
    assert_learns(output)
    graphs, share = re.search(r"opkiln: (\d+) graphs, .* (\S+)% of", output).groups()
    assert int(graphs) >= 2, output
    assert float(share) >= 95, output


@pytest.mark.parametrize("script", ["trainer_lora.py", "lightning_module.py"])
def test_trainers(script):
    assert_learns_on_kernels(output_of(EXAMPLES / script))


def test_ddp_and_fsdp2_agree():
    outputs = []
    for flags in ([], ["--fsdp"]):
        outputs.append(torchrun(2, EXAMPLES / "data_parallel.py", *flags))
        assert_learns_on_kernels(outputs[-1])
    ddp, fsdp = (list(map(float, re.findall(r"loss (\S+)", output))) for output in outputs)
    assert fsdp == pytest.approx(ddp, abs=2e-3)


def test_a_prepared_model_needs_no_server(tmp_path):
    script, file = EXAMPLES / "prepare.py", tmp_path / "model.prepared"
    output_of(script, "save", file)
    elsewhere = {"OPKILN_HOME": str(tmp_path / "new"), "OPKILN_SERVER": free_address()}
    assert_learns(output_of(script, "run", file, **elsewhere))

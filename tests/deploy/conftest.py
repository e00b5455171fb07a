import json
import math
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from servers import eventually, free_address

PROMETHEUS = Path(__file__).parents[2] / "deploy/prometheus"


@pytest.fixture
def query(server, tmp_path):
    """Starts a Prometheus that scrapes the server. Returns the values of an expression."""
    settings = (PROMETHEUS / "prometheus.yml").read_text()
    settings = settings.replace("127.0.0.1:9433", server.metrics_address).replace("15s", "250ms")
    (tmp_path / "prometheus.yml").write_text(settings)
    shutil.copy(PROMETHEUS / "alerts.yml", tmp_path)
    address = free_address()

    def values(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with urllib.request.urlopen(url) as reply:
                found = [float(row["value"][1]) for row in json.load(reply)["data"]["result"]]
        except urllib.error.URLError:
            return []
        return [value for value in found if not math.isnan(value)]

    with subprocess.Popen(
        ["prometheus", f"--web.listen-address={address}"], cwd=tmp_path
    ) as process:
        try:
            eventually(lambda: values('up{job="opkiln"}'))
            yield values
        finally:
            process.kill()

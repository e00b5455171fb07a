"""The files in deploy/, against a real Prometheus."""

import itertools
import json
import math
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from servers import eventually, free_address, write_graphs

DEPLOY = Path(__file__).parents[2] / "deploy"
VARIABLES = {"$instance": ".*", "$__rate_interval": "1m", "$__range": "1h"}

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")


@pytest.fixture
def query(server, tmp_path):
    """Starts the server and a Prometheus that scrapes it. Returns the values of an expression."""
    server.start()
    settings = (DEPLOY / "prometheus/prometheus.yml").read_text()
    settings = settings.replace("127.0.0.1:9433", server.metrics_address).replace("15s", "250ms")
    (tmp_path / "prometheus.yml").write_text(settings)
    shutil.copy(DEPLOY / "prometheus/alerts.yml", tmp_path)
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
            eventually(lambda: values('up{job="opkiln"} == 1'))
            yield values
        finally:
            process.kill()


def panel_queries():
    for panel in json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]:
        for target in panel.get("targets", []):
            expression = target["expr"]
            for variable, value in VARIABLES.items():
                expression = expression.replace(variable, value)
            yield expression


def test_every_panel_has_data_and_a_real_fault_raises_its_alert(server, query, tmp_path):
    rounds = itertools.count()
    empty = list(panel_queries())
    assert len(empty) > 20

    def load_and_look():
        first = 5 * next(rounds)
        folder = write_graphs(tmp_path / "load", range(first, first + 5))
        (folder / "bad.okg").write_text("output y = nothing")
        server.call("warm", folder, "--target", "x86-64-v3,sm_90")
        empty[:] = [expression for expression in empty if not query(expression)]
        return not empty

    try:
        eventually(load_and_look)
    finally:
        assert empty == []
    assert query("ALERTS") == []

    server.stop()
    (server.cache / "rocksdb/CURRENT").write_text("no manifest")
    server.start()
    eventually(lambda: query('ALERTS{alertname="OpkilnCacheNotWritable"}'))


@needs_promtool
def test_the_alerts_fire_when_they_should():
    subprocess.check_call(
        ["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")]
    )


@needs_promtool
def test_the_metrics_follow_the_conventions(server, graphs):
    server.start().run("warm", graphs)
    # The others are the HTTP library's.
    ours = "".join(line for line in server.scrape().splitlines(keepends=True) if "opkiln_" in line)
    subprocess.run(["promtool", "check", "metrics"], input=ours, text=True, check=True)

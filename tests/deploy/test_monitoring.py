"""The files in deploy/, against a real Prometheus."""

import itertools
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from clusters import Valkey
from servers import eventually, graph, write_graphs

import opkiln

DEPLOY = Path(__file__).parents[2] / "deploy"
VARIABLES = {"$instance": ".*", "$__rate_interval": "1m", "$__range": "1h"}

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")


def panel_queries():
    for panel in json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]:
        for target in panel.get("targets", []):
            expression = target["expr"]
            for variable, value in VARIABLES.items():
                expression = expression.replace(variable, value)
            yield expression


def test_every_panel_has_data_and_a_real_fault_raises_its_alert(
    server, query, own, tmp_path, secret
):
    server.start("--queue", own(Valkey()).start().url)
    client = opkiln.Client(server.address)
    rounds = itertools.count()
    empty = list(panel_queries())
    assert len(empty) > 20

    def load_and_look():
        first = 5 * next(rounds)
        folder = write_graphs(tmp_path / "load", range(first, first + 5))
        (folder / "bad.okg").write_text("output y = nothing")
        server.call("warm", folder, "--target", "x86-64-v3,sm_90")
        client.fetch([graph(first), graph(first + 10**6)])
        opkiln.relay.report_fusion(client.settings, {"fused_nodes": 1})
        empty[:] = [expression for expression in empty if not query(expression)]
        return not empty

    try:
        eventually(load_and_look)
    finally:
        assert empty == []
    assert query('ALERTS{alertname!~"OpkilnDiskShort|OpkilnDown"}') == []
    # Prometheus was started before the server.
    eventually(lambda: not query('ALERTS{alertname="OpkilnDown"}'))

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
    subprocess.run(["promtool", "check", "metrics"], input=server.scrape(), text=True, check=True)

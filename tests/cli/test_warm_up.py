"""`warm`, bundles, and `explain` of two files."""

import contextlib
import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from servers import free_address, graph, write_graphs
from servers import opkiln as cli

import opkiln

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_warm_takes_several_targets_and_check_compiles_nothing(server, graphs):
    server.start().run("warm", graphs, "--target", "x86-64-v3")
    checked = server.call("warm", graphs, "--target", "x86-64-v3,sm_80", "--check", "--json")
    assert json.loads(checked.stdout) == {"compiled": 0, "cached": 10, "failed": 0, "missing": 10}
    assert (checked.returncode, checked.stderr.count("missing for sm_80")) == (1, 10)
    assert server.compiles == 10

    (graphs / "bad.okg").write_text("output y = nothing")
    warmed = server.call("warm", graphs, "--target", "x86-64-v3", "--target", "sm_80", "--json")
    assert json.loads(warmed.stdout) == {"compiled": 10, "cached": 10, "failed": 2}
    assert (warmed.returncode, warmed.stderr.count("bad.okg")) == (1, 2)


def test_a_terminal_gets_a_progress_bar(server, graphs):
    ours, theirs = pty.openpty()
    subprocess.check_call(
        ["opkiln", "warm", graphs, "--server", server.start().address], stderr=theirs
    )
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while part := terminal.read(4096):
            shown += part
    assert b"] 10/10" in shown
    assert server.call("warm", graphs).stderr == ""


def test_batches_get_through_a_queue_that_is_too_small(server, tmp_path):
    server.start("--queue-size", "8", "--workers", "1")
    assert server.run("warm", write_graphs(tmp_path / "many", range(40)))["failed"] == 0
    refused = server.metric('opkiln_errors_total{code="RESOURCE_EXHAUSTED"}')
    assert len(opkiln.Client(server.address).compile_all(map(graph, range(40, 80)))) == 40
    assert 0 < refused < server.metric('opkiln_errors_total{code="RESOURCE_EXHAUSTED"}')
    assert server.compiles == 80


@pytest.fixture
def bundle(server, graphs, tmp_path):
    path = tmp_path / "kernels.bundle"
    exported = server.start().run("bundle", "export", graphs, "--target", "host,sm_90", "-o", path)
    assert exported == {"exported": 20}
    return path


def test_equal_requests_give_an_equal_bundle(server, graphs, bundle, tmp_path):
    server.run("bundle", "export", graphs, "--target", "host,sm_90", "-o", tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == bundle.read_bytes()


def test_import_needs_no_compile(bundle, graphs, new_server):
    remote = new_server().start()
    assert remote.run("bundle", "import", bundle)["imported"] == 20
    assert remote.run("bundle", "import", bundle)["cached"] == 20
    remote.kill()
    assert remote.start().run("warm", graphs, "--target", "host,sm_90")["cached"] == 20


def test_another_compiler_rebuilds_what_it_imports(bundle, graphs, new_server, next_release):
    remote = new_server().start(program=next_release)
    assert remote.run("bundle", "import", bundle)["rebuilt"] == 20
    assert remote.run("warm", "--check", graphs)["cached"] == 10


def test_clients_run_from_a_bundle_with_no_server(bundle, graphs, monkeypatch):
    monkeypatch.setenv("OPKILN_SERVER", free_address())
    monkeypatch.setenv("OPKILN_BUNDLE", str(bundle))
    cli("run", graphs / "000003.okg", "--check")
    x = np.zeros((4, 8), np.float32)
    np.testing.assert_array_equal(opkiln.Client().compile(graph(3))(x), x + 3)


def test_kernels_for_avx512_serve_a_cpu_that_also_has_bf16(server, tmp_path):
    file, bundle = tmp_path / "product.okg", tmp_path / "v4.bundle"
    file.write_text("input x: bf16[8, 8]; output y = matmul(x, x)")
    server.start().run("bundle", "export", file, "--target", "x86-64-v4", "-o", bundle)
    (cached,) = opkiln.Client(server.address, local_cache_mib=1).fetch([file], target="x86-64-v4")
    for client in (
        opkiln.Client(free_address(), bundle=bundle, local_cache_mib=0),
        opkiln.Client(free_address(), local_cache_mib=1),
    ):
        (found,) = client.fetch([file], target="x86-64-v4-bf16", offline=True)
        assert found.artifact == cached.artifact


def test_a_bundle_for_bf16_serves_avx512_but_for_its_bf16_products(server, tmp_path):
    sources = [f"input x: {dtype}[8, 8]; output y = matmul(x, x)" for dtype in ("f32", "bf16")]
    files, bundle = [tmp_path / "f32.okg", tmp_path / "bf16.okg"], tmp_path / "bf16.bundle"
    for file, source in zip(files, sources, strict=True):
        file.write_text(source)
    server.start().run("bundle", "export", *files, "--target", "x86-64-v4-bf16", "-o", bundle)
    client = opkiln.Client(free_address(), bundle=bundle, local_cache_mib=0)
    found = client.fetch(files, target="x86-64-v4", offline=True)
    assert [isinstance(result, opkiln.ServerError) for result in found] == [False, True]


def test_what_a_bundle_lacks_comes_from_the_server(server, bundle):
    hits = server.run("status")["hits"]
    assert len(opkiln.Client(server.address, bundle=bundle).compile_all([graph(0), graph(99)])) == 2
    assert (server.compiles, server.run("status")["hits"]) == (21, hits)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1], "damaged or cut short"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "damaged or cut short"),
        (lambda data: data.replace(b"bundle 1", b"bundle 2", 1), "later version"),
        (lambda data: b"", "not a bundle"),
    ],
)
def test_a_bad_bundle_is_named(server, bundle, graphs, damage, cause):
    bundle.write_bytes(damage(bundle.read_bytes()))
    assert cause in server.call("bundle", "import", bundle).stderr
    assert cause in server.call("compile", graphs / "000000.okg", "--bundle", bundle).stderr
    with pytest.raises(opkiln.ArtifactError, match=cause):
        opkiln.Client(server.address, bundle=bundle).compile(graph(0))


def test_a_failed_export_keeps_the_old_bundle(server, bundle, graphs):
    before = bundle.read_bytes()
    (graphs / "bad.okg").write_text("output y = nothing")
    assert "bad.okg" in server.call("bundle", "export", graphs, "-o", bundle).stderr
    assert bundle.read_bytes() == before


def test_explain_says_why_keys_differ(server, tmp_path):
    def compare(second):
        (tmp_path / "a").write_text("input x: f32[4, 8]; output y = tanh(x) * 2")
        (tmp_path / "b").write_text(second)
        return server.call("explain", tmp_path / "a", tmp_path / "b").stdout

    server.start()
    assert "keys are equal" in compare("input u: f32[4, 8]; t = tanh(u); output v = t * 2")
    assert "f32[4, 9]" in compare("input x: f32[4, 9]; output y = tanh(x) * 2")
    assert "exp" in compare("input x: f32[4, 8]; output y = exp(x) * 2")
    assert server.compiles == 0


def upper_case_dtypes(text):
    for name in ("float32", "float16", "f32", "f16"):
        text = text.replace(name, name.upper())
    return text


def reversed_keys(text):
    if not text.startswith("{"):
        return text
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs))))


@pytest.mark.parametrize("name", ["layer_norm.okg", "rms_norm.json", "sgd_graph_kernel.json"])
def test_the_way_a_file_was_saved_does_not_change_its_key(server, tmp_path, name):
    clean = (EXAMPLES / name).read_text()
    key = server.start().run("compile", EXAMPLES / name)["key"]
    assert upper_case_dtypes(clean) != clean
    for text in (
        "\ufeff" + clean,
        clean.replace("\n", "\r\n"),
        upper_case_dtypes(clean),
        reversed_keys(clean),
    ):
        (tmp_path / name).write_text(text)
        assert server.run("compile", tmp_path / name)["key"] == key

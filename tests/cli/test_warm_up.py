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


def test_check_of_a_bundle_needs_no_server(server, bundle, graphs):
    def check(target):
        return server.call(
            "warm", graphs, "--check", "--bundle", bundle, "--target", target, "--json"
        )

    server.stop()
    assert (check("host,sm_90").returncode, json.loads(check("sm_90").stdout)["cached"]) == (0, 10)
    assert check("sm_80").stderr.count("for another target") == 10
    (graphs / "longer.okg").write_text(graph(3).replace("[4, 8]", "[40, 8]"))
    gap = check("sm_90")
    assert (gap.returncode, json.loads(gap.stdout)["missing"]) == (1, 1)
    assert "shape: `input x: f32[4, 8]` became `input x: f32[40, 8]`" in gap.stderr


def test_a_lower_target_serves_only_when_no_server_does(server, graphs, tmp_path):
    def fetch(address):
        client = opkiln.Client(
            address, bundle=bundle, timeout=1 if address != server.address else 60
        )
        return client.fetch([graph(0)], target="x86-64-v4-bf16")[0]

    bundle = tmp_path / "v3.bundle"
    server.start().run("bundle", "export", graphs, "--target", "x86-64-v3", "-o", bundle)
    lower = server.run("bundle", "list", bundle)["entries"][0]["key"]
    assert fetch(free_address()).key == lower != fetch(server.address).key
    checked = server.run("warm", graphs, "--check", "--bundle", bundle, "--target", "x86-64-v4")
    assert checked["lower_target"] == 10


def test_a_bundle_lists_where_its_requests_were_made(server, tmp_path):
    client = opkiln.Client(server.start().address, record=tmp_path / "recorded")
    client.compile("input x: f32[n, 8]; output y = reduce_sum(x, axes=[1])")
    server.run("bundle", "export", tmp_path / "recorded", "--target=sm_90", "-o", tmp_path / "b")
    [entry] = server.run("bundle", "list", tmp_path / "b")["entries"]
    assert (entry["target"], entry["inputs"], entry["outputs"]) == (
        "sm_90",
        ["f32[n,8]"],
        ["f32[n]"],
    )
    assert entry["source"].startswith(f"{__file__}:")
    assert entry["key"] in cli("bundle", "list", tmp_path / "b").stdout


def test_explain_pairs_the_requests_of_two_recordings(server, tmp_path):
    def record(name, *bodies):
        texts = (f"opkiln 1\ninput x: {body}\n" for body in bodies)
        opkiln.Client(record=tmp_path / name).record(texts)
        return tmp_path / name

    same, norm = "f32[4]; output y = exp(x)", "; output y = softmax(tanh(x) * x)"
    old = record("old", same, "f32[4, 10]" + norm, "f32[2]; output y = sin(cos(x) + 1)")
    new = record("new", same, "f32[4, 20]" + norm, "f32[2]; output y = log(cos(x) + 1)")
    (old / "gone.okg").write_text("input x: i32[2]; output y = cumsum(x, axis=0)")
    shown = server.start().call("explain", old, new).stdout
    assert "shape: `input x: f32[4, 10]` became `input x: f32[4, 20]`" in shown
    assert "operator: added log; removed sin" in shown
    assert shown.endswith("gone.okg\n1 equal, 2 changed, 1 gone, 0 new\n")


def test_the_program_has_the_packages_version():
    assert cli("--version").stdout == f"opkiln {opkiln.__version__}\n"

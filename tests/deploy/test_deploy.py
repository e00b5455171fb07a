"""The files in deploy/, before the programs that would read them."""

import contextlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from servers import eventually, free_address

DEPLOY = Path(__file__).parents[2] / "deploy"
SECRETS = ("secret", "password", "tls.crt", "tls.key", "tokens", "ca.crt", "admin-token")


@pytest.fixture
def kubectl(certificates, tmp_path):
    """Of a real API server, which has no nodes."""
    etcd, peers, api = (free_address() for _ in range(3))
    pem, key = certificates / "server.pem", certificates / "server.key"
    (tmp_path / "tokens.csv").write_text("sesame,tester,1,system:masters\n")
    commands = [
        f"etcd --listen-client-urls=http://{etcd} --advertise-client-urls=http://{etcd} "
        f"--listen-peer-urls=http://{peers} --unsafe-no-fsync",
        f"kube-apiserver --etcd-servers=http://{etcd} --bind-address=127.0.0.1 "
        f"--secure-port={api.split(':')[1]} --advertise-address=127.0.0.1 "
        "--endpoint-reconciler-type=none --token-auth-file=tokens.csv "
        "--service-account-issuer=test "
        f"--tls-cert-file={pem} --tls-private-key-file={key} --service-account-key-file={pem} "
        f"--service-account-signing-key-file={key} --service-cluster-ip-range=10.0.0.0/24",
    ]

    def call(*arguments):
        access = [
            f"--server=https://{api}",
            "--token=sesame",
            "--kubeconfig=/dev/null",
            f"--certificate-authority={certificates / 'ca.pem'}",
            f"--cache-dir={tmp_path}",
        ]
        return subprocess.run(["kubectl", *access, *arguments], capture_output=True, text=True)

    with contextlib.ExitStack() as stack:
        for command in commands:
            process = stack.enter_context(subprocess.Popen(command.split(), cwd=tmp_path))
            stack.callback(process.kill)
        eventually(lambda: call("get", "--raw=/readyz").returncode == 0)
        yield call


def assert_flags_exist(command):
    if command[0].startswith("opkiln"):
        words = [word for word in command[:3] if not word.startswith("-") and "/" not in word]
        manual = subprocess.check_output([*words, "--help"], text=True)
        assert all(word.split("=")[0] in manual for word in command if word.startswith("--"))


def test_an_api_server_takes_the_manifests_under_the_restricted_policy(kubectl, tmp_path):
    folder = shutil.copytree(
        DEPLOY / "kubernetes", tmp_path / "manifests", ignore=lambda *_: ["secrets"]
    )
    (folder / "secrets").mkdir()
    for name in SECRETS:
        (folder / "secrets" / name).write_text(name)
    for release in ("first", "second"):
        (folder / "secrets/admin-token").write_text(release)
        settings = folder / "kustomization.yaml"
        settings.write_text(re.sub(r"newTag: [\w.]+", f"newTag: {release}", settings.read_text()))
        applied = kubectl(
            "apply", "-k", folder, "--validate=strict", "--warnings-as-errors", "-o=json"
        )
        assert applied.returncode == 0, applied.stderr

    objects = json.loads(applied.stdout)["items"]
    secrets = {item["metadata"]["name"] for item in objects if item["kind"] == "Secret"}
    specs = [item.get("spec", {}) for item in objects]
    specs += [spec["jobTemplate"]["spec"] for spec in specs if "jobTemplate" in spec]
    pods = [spec["template"]["spec"] for spec in specs if "template" in spec]
    assert len(pods) == 4
    for pod in pods:
        assert {
            source["secret"]["name"] for source in pod["volumes"][0]["projected"]["sources"]
        } <= secrets
        assert_flags_exist(pod["containers"][0]["command"] + pod["containers"][0].get("args", []))


def test_compose_reads_its_file(tmp_path):
    command = ["docker-compose", "-f", DEPLOY / "compose/compose.yml", "config", "--format=json"]
    services = json.loads(subprocess.check_output(command))["services"]
    for service in services.values():
        assert_flags_exist(service.get("command") or ["none"])
        mounts = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
        assert all(Path(volume["source"]).is_file() for volume in mounts)
    assert len(services) == 7

    secrets = set()
    for _ in range(2):
        subprocess.check_call(services["secret"]["command"], cwd=tmp_path)
        secrets.add((tmp_path / "secret").read_text().strip())
    assert [len(secret) for secret in secrets] == [32]

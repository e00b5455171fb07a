"""TLS and tokens, from the C++ client and from the Python one."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from servers import PATIENCE, eventually, graph

import opkiln

TOKENS = {"job": "job-0123456789abcdef", "root": "root-0123456789abcdef", "stranger": "x" * 20}


@pytest.fixture(scope="module")
def keys(certificates):
    folder = certificates
    # As an editor on Windows would save them.
    for name, token in TOKENS.items():
        (folder / name).write_text(f"\ufeff{token}\r\n")
    (folder / "tokens").write_text(
        f"\ufeffcompile job {TOKENS['job']}\r\nadmin root {TOKENS['root']}\r\n"
    )
    return folder


@pytest.fixture(autouse=True)
def among_keys(monkeypatch, keys):
    monkeypatch.chdir(keys)


TLS = ("--tls-cert", "server.pem", "--tls-key", "server.key")


def flags_of(**files):
    return [f"--{name.replace('_', '-')}={path}" for name, path in files.items()]


@pytest.fixture(params=["c++", "python"])
def refusal(request, server, graphs):
    """Compiles with the given credentials. Returns the error's text, or None."""

    def from_cpp(timeout=2, **files):
        done = server.call(
            "compile", graphs / "000000.okg", f"--timeout={timeout}", *flags_of(**files)
        )
        return done.stderr if done.returncode else None

    def from_python(timeout=8, **files):
        client = opkiln.Client(
            server.address, timeout=timeout, credentials=opkiln.Credentials(**files)
        )
        [result] = client.fetch([graph(0)])
        return str(result) if isinstance(result, opkiln.ServerError) else None

    return from_cpp if request.param == "c++" else from_python


def assert_never_connect(refusal, *attempts):
    """A failed handshake is retried until the timeout, so the attempts run side by side."""
    with ThreadPoolExecutor() as pool:
        for error in pool.map(lambda files: refusal(timeout=2, **files), attempts):
            assert "no result from" in error


def test_tokens_over_tls(server, refusal):
    server.start(*TLS, "--token-file", "tokens", "--verbose")
    assert refusal(tls_ca="ca.pem", token_file="job") is None
    assert "needs a token" in refusal(tls_ca="ca.pem")
    assert "does not know this token" in refusal(tls_ca="ca.pem", token_file="stranger")
    assert "one token and nothing else" in refusal(tls_ca="ca.pem", token_file="tokens")
    assert "No such file" in refusal(tls_ca="ca.pem", token_file="absent")
    assert "not a PEM file" in refusal(tls_ca="job", token_file="job")
    assert_never_connect(
        refusal, {"tls_ca": "stranger.pem", "token_file": "job"}, {"token_file": "job"}
    )

    shown = server.log.read_text() + server.scrape()
    assert not any(token in shown for token in TOKENS.values())
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    [compiled] = [line for line in lines if line["message"] == "compiled"]
    assert compiled["client"].startswith("job@")
    assert compiled["request_id"]


def test_mutual_tls(server, refusal):
    server.start(*TLS, "--tls-client-ca", "ca.pem")
    assert refusal(tls_ca="ca.pem", tls_cert="job.pem", tls_key="job.key") is None
    stranger = {"tls_cert": "stranger.pem", "tls_key": "stranger.key"}
    assert_never_connect(refusal, {"tls_ca": "ca.pem"}, {"tls_ca": "ca.pem", **stranger})
    assert "go together" in refusal(tls_ca="ca.pem", tls_cert="job.pem")


def test_the_environment_names_the_files(server, refusal, monkeypatch):
    server.start(*TLS, "--token-file", "tokens")
    monkeypatch.setenv("OPKILN_TLS_CA", "ca.pem")
    monkeypatch.setenv("OPKILN_TOKEN_FILE", "job")
    assert refusal() is None


def test_without_an_authority_the_systems_are_trusted(server, monkeypatch):
    server.start(*TLS)
    monkeypatch.delenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", raising=False)
    server.address = f"tls://{server.address}"
    assert "no result from" in server.call("status", "--timeout=2").stderr
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert server.call("status").returncode == 0


def test_a_renewed_token_is_read_again(server, tmp_path):
    server.start("--token-file", "tokens")
    token = tmp_path / "token"
    client = opkiln.Client(server.address, credentials=opkiln.Credentials(token_file=token))
    for name, kind in [("stranger", opkiln.ServerError), ("job", opkiln.CompiledKernel)]:
        token.write_text(TOKENS[name])
        assert isinstance(client.fetch([graph(0)])[0], kind)


def test_tokens_are_rotated_without_a_restart(server, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"compile job {TOKENS['job']}")
    server.start("--token-file", tokens)
    tokens.write_text(f"compile root {TOKENS['root']}")
    eventually(lambda: server.call("status", "--token-file=root").returncode == 0)
    assert "does not know" in server.call("status", "--token-file=job").stderr

    tokens.write_text(f"compile job {TOKENS['job']}", encoding="utf-16")
    eventually(lambda: "UTF-16" in server.call("status", "--token-file=root").stdout)
    eventually(lambda: server.metric('opkiln_problem{kind="tokens"}') == 1)
    assert "UTF-16" in server.call("status", "--token-file", tokens).stderr


def is_answered_before_its_message(address, method):
    """Speaks just enough HTTP/2 to open a call, and sends no message."""
    headers_frame, settings_frame, end_headers = 1, 4, 4

    def frame(kind, flags, stream, body):
        return len(body).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + body

    fields = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    fields |= {"content-type": "application/grpc", "te": "trailers"}
    block = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in fields.items()).encode()
    host, port = address.split(":")
    with (
        socket.create_connection((host, port), timeout=PATIENCE) as peer,
        peer.makefile("rb") as replies,
    ):
        preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings_frame, 0, 0, b"")
        peer.sendall(preface + frame(headers_frame, end_headers, 1, block))
        while head := replies.read(9):
            replies.read(int.from_bytes(head[:3]))
            if head[3] == headers_frame:
                return True
    return False


def test_no_message_is_read_from_a_caller_without_a_token(server):
    server.start("--token-file", "tokens")
    for method in (
        "/opkiln.v1.Compiler/Compile",
        "/opkiln.v1.Compiler/CompileBatch",
        "/opkiln.v1.Compiler/Fetch",
        "/opkiln.v1.Admin/Import",
        "/opkiln.v1.Admin/Pin",
        "/grpc.health.v1.Health/Check",
        "/grpc.health.v1.Health/Watch",
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "/no.Such/Method",
    ):
        assert is_answered_before_its_message(server.address, method), method
    assert '"action":"import","code":"UNAUTHENTICATED"' in server.log.read_text()


def test_a_token_goes_in_clear_only_to_plain_loopback(server, refusal):
    server.start("--token-file", "tokens")
    assert refusal(token_file="job") is None
    server.address = f"dns:///{server.address}"
    assert "only over TLS" in refusal(token_file="job")


@pytest.mark.parametrize("proof", ["token", "certificate"])
def test_administering_is_a_right_of_its_own(server, graphs, tmp_path, proof):
    def as_user(name):
        if proof == "token":
            return flags_of(tls_ca="ca.pem", token_file=name)
        return flags_of(tls_ca="ca.pem", tls_cert=f"{name}.pem", tls_key=f"{name}.key")

    by_certificate = ("--tls-client-ca", "ca.pem", "--admin-name", "root")
    server.start(*TLS, *(("--token-file", "tokens") if proof == "token" else by_certificate))
    bundle = tmp_path / "kernels"
    server.run("bundle", "export", graphs, "-o", bundle, *as_user("job"))
    for command in (
        ["cache", "pin", "model", graphs],
        ["cache", "unpin", "model"],
        ["cache", "verify"],
        ["cache", "purge"],
        ["bundle", "import", bundle],
    ):
        assert "needs an administrator" in server.call(*command, *as_user("job")).stderr
        assert server.call(*command, *as_user("root")).returncode == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tls-cert", "server.pem", "--tls-key", "absent"], "absent"),
        (["--tls-cert", "job", "--tls-key", "server.key"], "not PEM"),
        (["--tls-cert", "server.pem", "--tls-key", "job.key"], "does not belong to"),
        (["--token-file", "job"], "line 1"),
    ],
)
def test_bad_files_keep_the_server_from_starting(server, flags, cause):
    with pytest.raises(AssertionError, match=cause):
        server.start(*flags)
    assert TOKENS["job"] not in server.log.read_text()


def test_names_stay_text(server, tmp_path):
    name = '"}\\n{"level": "error"} %s %n ü'
    file = Path(tmp_path / "names.json")
    file.write_text(json.dumps({"nodes": [{"op": name, "name": name}]}))
    server.start("--verbose")
    assert server.call("compile", file).returncode == 1
    assert server.call("compile", file, "--target", name).returncode == 1
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert [line["level"] for line in lines if line["message"] == "refused"] == ["info"] * 2
    assert "%n" not in server.scrape()

"""TLS, tokens, and what reaches the log."""

import pickle
import subprocess
import sys

import grpc
import pytest

import gptape
from gptape.v1 import gptape_pb2 as pb
from servers import plain_channel, running_server, server_says, stub

TOKEN = "s3cret-Token"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1"
    for name in ("own", "other"):
        names = f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        subprocess.run(f"{command} {names}".split(), cwd=folder, check=True, capture_output=True)
    (folder / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    return folder


def tls(files, key="own"):
    return f"--tls-cert={files}/own.pem", f"--tls-key={files}/{key}.key"


@pytest.fixture
def secure(files):
    options = "--listen=127.0.0.1:0", "--device=cpu", *tls(files), f"--token-file={files}/token"
    with running_server(*options, log_level="debug") as server:
        yield server


def test_beyond_loopback_it_needs_both_tls_and_a_token(files):
    # The device is opened after this check and before any port, so these never listen.
    def says(*options):
        return server_says("--listen=0.0.0.0:0", "--device=none", *options).stderr

    token = f"--token-file={files}/token"
    assert "needs TLS and a token;" in says()
    assert "needs a token;" in says(*tls(files))
    assert "needs TLS;" in says(token)
    assert "lacks TLS and a token" in says("--insecure")
    assert "other machines" not in says(*tls(files), token)


def test_bad_secrets_stop_the_server_and_are_not_shown(files, tmp_path):
    assert "no PEM pair" in server_says("--listen=127.0.0.1:0", "--device=cpu", *tls(files, "other")).stderr
    assert "requires --tls-key" in server_says(tls(files)[0]).stderr
    for text in (b" \n", b"two s3cret words", "s3cret".encode("utf-16")):
        (tmp_path / "token").write_bytes(text)
        log = server_says(f"--token-file={tmp_path}/token").stderr
        assert ("must be one word" in log, "s3cret" in log) == (True, False)


def test_only_the_right_token_over_trusted_tls_gets_in(secure, files):
    with gptape.connect(secure.address, token=TOKEN, tls=files / "own.pem") as gp:
        assert gp.upload([[1]], [3]).evaluate(["x0"]).fitness == 4
    for options, message in [
        ({"tls": files / "own.pem"}, "needs a bearer token"),
        ({"tls": files / "own.pem", "token": TOKEN + "x"}, "token is wrong"),
        ({"tls": files / "other.pem", "token": TOKEN}, "no answer.*with TLS"),
        ({"token": TOKEN}, "no answer.*with TLS"),
        ({"tls": files / "token"}, "no PEM certificate"),
        ({}, "no answer.*without TLS"),
    ]:
        with pytest.raises(gptape.Error, match=message):
            gptape.connect(secure.address, **options)
    assert server_says(f"--probe={secure.address}").stdout == "serving\n"
    secure.terminate()
    assert TOKEN not in secure.log + secure.stderr.read()


def test_a_token_travels_in_clear_only_when_told_to(monkeypatch):
    with running_server("--listen=127.0.0.1:0", "--device=cpu", GPTAPE_TOKEN=TOKEN) as server:
        with pytest.raises(gptape.Error, match="would travel in clear"):
            gptape.connect(server.address, token=TOKEN, tls=False)
        monkeypatch.setenv("GPTAPE_TOKEN", TOKEN)
        with pytest.raises(gptape.Error, match=r"the call has none.*insecure=True"):
            gptape.connect(server.address)
        for gp in (gptape.connect(server.address, insecure=True), gptape.connect(device="cpu")):
            with gp:
                assert gp.upload([[1]]).predict(["x0"]) == 1

        with plain_channel(server.address) as channel:
            for method in pb.DESCRIPTOR.services_by_name["Evaluator"].methods:
                request = iter([]) if method.name == "Upload" else getattr(pb, method.input_type.name)()
                with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                    list(stub(channel, method.name)(request))
        assert server_says(f"--probe={server.address}").returncode == 0


def test_pickles_hold_no_secret(secure, files, tmp_path, monkeypatch):
    (tmp_path / "both.pem").write_text((files / "own.key").read_text() + (files / "own.pem").read_text())
    with gptape.connect(secure.address, token=TOKEN, tls=tmp_path / "both.pem") as gp:
        stored = pickle.dumps(gp.upload([[1]], [3]))
        assert (TOKEN.encode() in stored, b"PRIVATE" in stored) == (False, False)
        with pytest.raises(gptape.Error, match="GPTAPE_TOKEN"):
            pickle.loads(stored).evaluate(["x0"])
        monkeypatch.setenv("GPTAPE_TOKEN", TOKEN)
        assert pickle.loads(stored).evaluate(["x0"]).fitness == 4
        command = [sys.executable, "-m", "gptape", "info", f"--server={secure.address}", f"--tls-ca={files}/own.pem"]
        assert "cpu" in subprocess.check_output(command, text=True)


def test_callers_text_forges_no_log_line():
    forged = "x\n2027-01-01 error: forged\x1b[2J"
    with running_server("--listen=127.0.0.1:0", "--device=cpu", log_level="debug") as server:
        with gptape.connect(server.address) as gp, plain_channel(server.address) as channel:
            gp.upload([[1]], [1], labels=[forged]).evaluate([forged], on_invalid="worst")
            for method, request in [
                ("Drop", pb.DropRequest(dataset_id=forged).SerializeToString()),
                ("Drop", b"\n\3\xff\nx"),
                (forged, b""),
            ]:
                with pytest.raises(grpc.RpcError):
                    channel.unary_unary(f"/gptape.v1.Evaluator/{method}")(request)
        server.terminate()
        log = server.stderr.read()
    assert all(
        line[:4].isdigit() and line.isprintable() and "error: forged" not in line[:30] for line in log.splitlines()
    ), log

"""TLS, tokens, headers and compression."""

import pickle

import grpc
import pytest

from devtools.client import Client, Tls
from devtools.errors import DevError
from tests.client.gateway import TOKEN, gateway
from tests.client.support import INVALID, UNAVAILABLE, FakeServer


@pytest.fixture(scope="module")
def guarded(servers, tmp_path_factory):
    with gateway(tmp_path_factory.mktemp("gateway"), servers[0].grpc_url) as found:
        yield found


@pytest.fixture
def token(tmp_path):
    (path := tmp_path / "token").write_text(f"{TOKEN}\n")
    return path


@pytest.mark.parametrize("compression", [0, 1, 2])
def test_a_call_passes_the_gateway(connect, guarded, servers, token, compression):
    url, pem = guarded
    call = connect(
        url, ca=pem, token=token, header="X-Experiment", value="cms", compression=compression
    )
    assert call.many(3, hits=100_000) == [f"{servers[0].pid} 3"] * 3


def test_a_refused_token_is_never_shown_and_is_read_again(connect, guarded, token, capfd):
    url, pem = guarded
    token.write_text("wrong-secret")
    call = connect(url, ca=pem, token=token, header="x-experiment", value="cms")
    said = call()
    assert said.startswith(f'{INVALID}model "tagger": {url} needs another token or header')
    assert "secret" not in said + capfd.readouterr().err
    token.write_text(TOKEN)
    assert call().endswith(" 3")


def test_what_is_missing_is_an_error(connect, guarded, token):
    url, pem = guarded
    assert "needs another token or header" in connect(url, ca=pem, token=token)()
    assert "ClientOptions::token must give" in connect(url, ca=pem, token="absent")()
    assert connect(url, token=token, wait_ms=0)().startswith(UNAVAILABLE)  # not trusted


def test_a_token_that_expires_costs_no_request_or_step(connect, stack, token):
    fake = stack.enter_context(FakeServer().serving())
    call = connect(fake.url, token=token)
    assert call(sequence="a", digit=1, start=1) == "42"

    def check(context):
        if fake.headers["authorization"] != "Bearer newer":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "expired")

    fake.on["infer"] = check
    token.write_text("newer")
    assert call(sequence="a", digit=2) == "42"
    assert fake.calls.count("infer") == 3


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_every_command_passes_the_gateway(dev, servers, token, tmp_path, monkeypatch, protocol):
    with gateway(tmp_path, servers[0].address.url(protocol), protocol) as (url, pem):
        there = "--url", url, "--tls-ca", pem, "-m", "tagger", "--header", "X-Experiment=cms"
        sending = *there, "--protocol", protocol, "HITS=[[1,2,3]]"
        said = dev("infer", *sending, status=1)
        assert "wants another --token-file" in said
        said += dev("infer", *sending, "--token-file", token)
        monkeypatch.setenv("TRITON_TOKEN", TOKEN)
        said += dev("compare", *sending, "--against", url)
        said += dev("bench", *sending, "-c", 1, "--rounds", 1, "--seconds", 0.5, "--json")
        if protocol == "grpc":
            said += dev("client", *there, "-o", tmp_path / "client")
        said += dev("infer", *sending, "--header", f"Authorization=Bearer {TOKEN}", status=1)
    assert TOKEN not in said


def test_the_python_client_keeps_its_token_when_pickled_and_never_shows_it(guarded, token):
    url, pem = guarded
    for given in TOKEN, token, token.read_text:
        client = Client(url, tls=Tls(pem), token=given, headers={"x-experiment": "cms"})
        with pickle.loads(pickle.dumps(client)) as copy:
            assert copy.triton.is_server_live()
            assert copy.stream("count", {"VALUE": 1})[0]["ANSWER"] == [0]
        assert TOKEN not in repr(vars(client))
    with pytest.raises(DevError, match=r"^the header \"authorization\" must be one line[ \w]*$"):
        Client(url, tls=Tls(pem), token="two\nlines").config("tagger")

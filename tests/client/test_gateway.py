"""TLS, tokens, headers and compression."""

import grpc
import pytest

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

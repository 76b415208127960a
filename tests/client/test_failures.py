"""Servers that are busy, away, or wrong."""

import socket
import threading

import grpc
import pytest

from tests.client.support import INTERNAL, INVALID, NOT_FOUND, UNAVAILABLE, FakeServer, failing
from tests.runtime.serving import wait_for

Code = grpc.StatusCode


@pytest.fixture
def fake(stack):
    return stack.enter_context(FakeServer().serving())


@pytest.fixture
def other(stack):
    return stack.enter_context(FakeServer().serving())


@pytest.fixture
def nowhere(stack):
    """A port of ours on which nothing listens."""
    reserved = stack.enter_context(socket.socket())
    reserved.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def held(fake, stack):
    """Until it is set, `fake` answers no request."""
    release = threading.Event()
    fake.on["infer"] = lambda _: release.wait(60)
    stack.callback(release.set)
    return release


def test_both_servers_get_requests(connect, servers):
    call = connect(*(server.grpc_url for server in servers))
    wait_for(lambda: set(call.many(8)) == {f"{s.pid} 3" for s in servers}, "answers from both")


def test_a_server_that_holds_a_request_gets_no_more(connect, fake, other, held):
    call = connect(fake.url, other.url, timeout_ms=2000)
    wait_for(lambda: "timed out" in call(), "a request to the slow server")
    assert [call() for _ in range(20)] == ["0 42"] * 20
    assert fake.calls.count("infer") == 1
    held.set()


def test_what_is_in_flight_is_bounded(connect, fake, held):
    call = connect(fake.url, in_flight=3, connections=2, timeout_ms=2000)
    assert all("timed out" in line for line in call.many(20))
    assert (fake.calls.count("infer"), len(fake.peers)) == (6, 2)
    held.set()
    assert call() == "0 42"
    assert fake.calls.count("infer") == 7  # what had timed out was never sent


@pytest.mark.parametrize("cancel", [False, True])
def test_a_time_out_cancels_only_if_asked(connect, fake, cancel):
    contexts, release = [], threading.Event()
    fake.on["infer"] = lambda context: contexts.append(context) or release.wait(60)
    call = connect(fake.url, timeout_ms=1000, cancel=cancel)
    assert call().startswith(f'{UNAVAILABLE}model "tagger": timed out')
    fake.on.clear()
    assert call() == "0 42"  # on the same connection, after any cancellation
    wait_for(lambda: contexts[0].is_active() != cancel, "the first call's state")
    assert (contexts[0].time_remaining() or 1e9) > 1e6
    release.set()


def test_it_backs_off_while_a_proxy_sheds_load(connect, fake):
    fake.on["index"] = failing(Code.CANCELLED, 3)
    assert connect(fake.url)() == "0 42"
    assert fake.calls == [*["index"] * 4, "metadata", "infer"]


def test_a_restricted_index_is_no_obstacle(connect, fake):
    fake.on["index"] = failing(Code.UNAVAILABLE)
    assert connect(fake.url)() == "0 42"


@pytest.mark.parametrize(
    ("code", "times", "sent", "said"),
    [
        (Code.UNAVAILABLE, 2, 3, "0 42"),
        (Code.UNAVAILABLE, 3, 3, UNAVAILABLE),
        (Code.INTERNAL, 1, 1, INTERNAL),
        (Code.NOT_FOUND, 1, 1, NOT_FOUND),
    ],
)
def test_only_what_was_unavailable_is_sent_again(connect, fake, code, times, sent, said):
    fake.on["infer"] = failing(code, times)
    assert connect(fake.url)().startswith(said)
    assert fake.calls.count("infer") == sent


def test_a_lost_step_is_not_sent_again_and_ends_its_sequence(connect, fake):
    call = connect(fake.url, fallback=1)
    assert call(sequence="a", digit=1, start=1) == "42"
    fake.on["infer"] = failing(Code.UNAVAILABLE, 1)
    assert call(sequence="a", digit=2).startswith(UNAVAILABLE)
    assert "an earlier step of this sequence was lost" in call(sequence="a", digit=3)
    assert fake.calls.count("infer") == 2
    assert call(sequence="a", digit=1, start=1) in ("1", "42")


def test_no_server_is_an_error_that_names_each(connect, nowhere, fake):
    fake.on["metadata"] = failing(Code.UNAVAILABLE)
    said = connect(nowhere, fake.url, wait_ms=100)()
    assert said.startswith(UNAVAILABLE)
    assert f"{nowhere} is unavailable" in said
    assert f"{fake.url} is unavailable: planted" in said


def test_the_fallback_answers_until_a_server_does(connect, fake, capfd):
    fake.on["metadata"] = failing(Code.UNAVAILABLE)
    call = connect(fake.url, fallback=1)
    assert call.many(5) == ["local 3"] * 5
    assert capfd.readouterr().err.count('model "tagger" runs on the fallback') == 1
    assert call(sequence="a", digit=1, start=1) == "1"
    fake.on.clear()
    wait_for(lambda: call() == "0 42", "the server's answer")
    wait_for(lambda: call(sequence="b", digit=1, start=1) == "42", "the server's answer")
    assert call(sequence="a", digit=2) == "12"
    fake.on["infer"] = failing(Code.UNAVAILABLE)
    assert call() == "local 3"


def test_a_refused_token_does_not_hide_behind_the_fallback(connect, fake):
    fake.on["metadata"] = failing(Code.UNAUTHENTICATED)
    assert "needs another token" in connect(fake.url, fallback=1)()


def test_a_mismatch_names_the_tensor_and_sends_nothing(connect, fake, servers):
    fake.labels_type = "INT32"
    said = connect(fake.url)()
    assert 'output "LABELS": this client was built for INT64 [-1]' in said
    assert f"{fake.url} has INT32 [-1]" in said
    assert "infer" not in fake.calls
    said = connect(servers[0].grpc_url)(model="relay")
    assert said.startswith(f'{INVALID}model "relay": input "HITS"')


def _shaped(*shape):
    def spoil(response):
        response.outputs[0].shape[:] = shape

    return spoil


def _typed(name):
    return lambda response: setattr(response.outputs[0], "datatype", name)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (_shaped(1000), '"LABELS": 8 bytes do not make INT64 [1000]'),
        (_shaped(-1), "do not make"),
        (_shaped(2**61 + 1), "do not make"),
        (_shaped(1, 1), "built for INT64 [-1], and got INT64 [1,1]"),
        (_shaped(*[1] * 17), "16"),
        (_typed("FP64"), "built for INT64 [-1], and got FP64 [1]"),
        (_typed("BYTES"), "says 42 bytes"),
        (_typed("FP8"), 'unknown type "FP8"'),
        (lambda response: response.ClearField("raw_output_contents"), "raw contents for 0"),
    ],
)
def test_a_wrong_answer_is_an_error(connect, fake, spoil, said):
    fake.spoil = spoil
    line = connect(fake.url)()
    assert line.startswith("error")
    assert said in line


def test_an_unloaded_model_is_found_on_the_other_server(connect, start_server, servers):
    explicit = start_server("--model-control-mode=explicit")
    alone, both = connect(explicit.grpc_url), connect(explicit.grpc_url, servers[0].grpc_url)
    assert alone().startswith(NOT_FOUND)
    assert alone(load=True) == "done"
    assert alone() == f"{explicit.pid} 3"
    wait_for(lambda: both() == f"{explicit.pid} 3", "an answer from the first server")
    assert alone(load=False) == "done"
    assert all(line.endswith(" 3") for line in both.many(20))


@pytest.mark.parametrize(
    ("servers", "options", "said"),
    [
        ("", {}, "host:port"),
        ("http://127.0.0.1:1", {}, "host:port"),
        ("127.0.0.1:1", {"ca": "ca.pem"}, "write https://127.0.0.1:1"),
        ("https://127.0.0.1:1", {"ca": "absent.pem"}, "absent.pem"),
        ("https://127.0.0.1:1", {"cert": "a.pem"}, "both tlsCert and tlsKey"),
        ("127.0.0.1:1", {"in_flight": 0}, "1 or more"),
        ("127.0.0.1:1", {"header": "a b"}, "a name holds only"),
        ("127.0.0.1:1", {"header": "key", "value": "secret\n"}, "printable ASCII"),
    ],
)
def test_bad_options_are_refused_before_any_call(connect, servers, options, said):
    line = connect(servers, **options).read()
    assert line.startswith("refused: ")
    assert said in line
    assert "secret" not in line

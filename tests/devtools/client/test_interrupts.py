"""Python raises KeyboardInterrupt as any function starts, including one that releases a lock."""

import contextlib
import inspect
import itertools
import sys
import threading
from types import SimpleNamespace

import pytest

from devtools.client import Response, sender
from devtools.client.events import Event


def interrupted_at(step):
    """Sends three events to a stand-in for a client. False if that took fewer steps."""
    client = SimpleNamespace(protocol="grpc", infer=lambda *_, **__: Response())
    client.for_other_threads = lambda: client
    signature = SimpleNamespace(streams=False, whole_sequence=dict)
    steps = itertools.count()

    def events():
        sys.settrace(interrupt)  # once the pool's threads have started
        yield from [Event("0", {})] * 3

    def interrupt(frame, *_):
        # Python would only print what is raised while a generator is being destroyed.
        if not frame.f_code.co_flags & inspect.CO_GENERATOR and next(steps) == step:
            raise KeyboardInterrupt

    def send():
        with contextlib.suppress(KeyboardInterrupt):
            list(sender.Sender(client, "model", signature)(events()))
            sys.settrace(None)

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    thread.join(20)
    assert not thread.is_alive(), f"it hangs after Ctrl-C at step {step}"
    return next(steps) > step


# An interrupt that falls in a finalizer of the pool's is printed, and the run goes on.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_ends_the_sending_wherever_it_falls(monkeypatch):
    monkeypatch.setattr(sender, "_GRACE_SECONDS", 0)
    assert 20 < len(list(itertools.takewhile(interrupted_at, range(1000)))) < 1000

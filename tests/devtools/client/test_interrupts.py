"""Python raises KeyboardInterrupt as any function starts, including one that releases a lock."""

import contextlib
import inspect
import itertools
import sys
import threading
from types import SimpleNamespace

from devtools.client import events


def interrupted_at(step):
    """Sends three events to a stand-in for a client. False if that took fewer steps."""
    client = SimpleNamespace(protocol="grpc", start_infer=lambda _, __, done, **___: done({}))
    client.for_other_threads = lambda: client
    signature = SimpleNamespace(streams=False, whole_sequence=dict)
    answers = events.Sender(client, "model", signature)([events.Event("0", {})] * 3)
    steps = itertools.count()

    def interrupt(frame, *_):
        # Python would only print what is raised while a generator is being destroyed.
        if not frame.f_code.co_flags & inspect.CO_GENERATOR and next(steps) == step:
            raise KeyboardInterrupt

    def send():
        with contextlib.suppress(KeyboardInterrupt):
            sys.settrace(interrupt)
            list(answers)
            sys.settrace(None)

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    thread.join(20)
    assert not thread.is_alive(), f"it hangs after Ctrl-C at step {step}"
    return next(steps) > step


def test_ctrl_c_ends_the_sending_wherever_it_falls(monkeypatch):
    monkeypatch.setattr(events, "_GRACE_SECONDS", 0)
    assert 20 < len(list(itertools.takewhile(interrupted_at, range(1000)))) < 1000

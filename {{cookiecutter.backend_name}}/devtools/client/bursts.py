"""A loopback relay that makes several clients' requests reach a server at the same moment.

A batcher with no delay joins only the requests that come while it is busy, and a C++ pipeline can
answer each before Python has sent the next.
"""

import contextlib
import selectors
import socket
import threading
from collections.abc import Iterator
from urllib.parse import urlsplit

from ..errors import DevError
from ..server.ports import LOOPBACK
from .client import Client

_CHUNK = 1 << 22
_TICK_SECONDS = 0.004
_TIMEOUT_SECONDS = 120


@contextlib.contextmanager
def relay_to(client: Client) -> Iterator[Client]:
    """Gives a client like that one, whose messages wait for the relay's next tick."""
    if client.tls:  # whose certificate would not name the relay
        yield client
        return
    url = client.url
    target = urlsplit(f"//{url}")
    port = target.netloc.rpartition(":")[2]
    if not (target.hostname and port.isdecimal()):
        raise DevError(f"cannot relay to {url}; give the server's address as HOST:PORT")
    done = threading.Event()
    with socket.create_server((LOOPBACK, 0)) as listener:
        arguments = listener, (target.hostname, int(port)), done
        thread = threading.Thread(target=_relay, args=arguments, daemon=True)
        thread.start()
        try:
            address = f"{LOOPBACK}:{listener.getsockname()[1]}{target.path}"
            access = client.headers.keywords()
            with Client(address, client.protocol, client.timeout, **access) as relayed:
                yield relayed
        finally:
            done.set()
            thread.join()


def _relay(listener: socket.socket, server: tuple[str, int], done: threading.Event) -> None:
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as sockets:
        listener.setblocking(False)
        while not done.wait(_TICK_SECONDS):
            ready = [key.data for key, _ in selector.select(0)]
            held = [(source, sink, _receive(source)) for source, sink in ready]
            # All is read first, so that nothing comes between the writes.
            for source, sink, data in held:
                with contextlib.suppress(OSError):  # the other side has gone, as its read will say
                    sink.sendall(data)
                if not data and source.fileno() >= 0:
                    for end in source, sink:
                        selector.unregister(end)
                        end.close()
            with contextlib.suppress(BlockingIOError):  # until no client is waiting
                while True:
                    _connect(sockets.enter_context(listener.accept()[0]), server, selector, sockets)


def _connect(
    near: socket.socket,
    server: tuple[str, int],
    selector: selectors.BaseSelector,
    sockets: contextlib.ExitStack,
) -> None:
    try:
        far = sockets.enter_context(socket.create_connection(server, _TIMEOUT_SECONDS))
    except OSError:
        near.close()  # the client reports it
        return
    for source, sink in (near, far), (far, near):
        source.settimeout(_TIMEOUT_SECONDS)
        source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        selector.register(source, selectors.EVENT_READ, (source, sink))


def _receive(source: socket.socket) -> bytes:
    try:
        return source.recv(_CHUNK)
    except OSError:
        return b""

"""HAProxy before a real server, on loopback: it ends TLS, and checks a token and a header."""

import contextlib
import socket
import subprocess

from tests.template.support import run, tool

_CONFIG = """
defaults
  mode http
  timeout connect 5s
  timeout client 60s
  timeout server 60s
listen triton
  bind fd@{descriptor} ssl crt {certificate} alpn h2,http/1.1
  http-request deny deny_status 401 unless {{ req.fhdr(authorization) -m str "Bearer {token}" }}
  http-request deny deny_status 403 unless {{ req.fhdr(x-experiment) -m str cms }}
  server triton {upstream}
"""
TOKEN = "right-secret"


def certificate(path, names):
    """Signed by itself, and so its own authority."""
    run(
        *(tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-nodes", "-subj", f"/CN={path.stem}", "-addext", f"subjectAltName={names}"),
        *("-out", path, "-keyout", f"{path}.key"),
    )
    return path


@contextlib.contextmanager
def gateway(folder, upstream, protocol="grpc"):
    """Gives its URL and its certificate."""
    pem = certificate(folder / f"{protocol}.pem", "IP:127.0.0.1")
    config = folder / f"{protocol}.cfg"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        upstream += " proto h2" if protocol == "grpc" else ""
        values = {"descriptor": listener.fileno(), "certificate": pem, "upstream": upstream}
        config.write_text(_CONFIG.format(token=TOKEN, **values))
        command = [tool("haproxy"), "-q", "-db", "-n", "200", "-f", config]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as proxy:
            try:
                yield f"https://127.0.0.1:{listener.getsockname()[1]}", pem
            finally:
                proxy.terminate()

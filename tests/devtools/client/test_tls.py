"""A real server behind HAProxy, which ends TLS on loopback."""

import contextlib
import json
import socket
import subprocess

import pytest

from devtools.client import PROTOCOLS
from tests.client.gateway import certificate
from tests.devtools.bench.test_bench import QUICK
from tests.devtools.test_fixtures import run_tests
from tests.template.support import tool


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    names = {"server": "IP:127.0.0.1", "client": "DNS:client", "misnamed": "DNS:other.invalid"}
    return {name: certificate(folder / f"{name}.pem", names[name]) for name in names}


@pytest.fixture(scope="module")
def urls(address, files):
    """By protocol and kind."""
    kinds = {
        "plain": f"crt {files['server']}",
        "mutual": f"crt {files['server']} ca-file {files['client']} verify required",
        "misnamed": f"crt {files['misnamed']}",
    }
    config, found, descriptors = "defaults\n timeout connect 5s\n", {}, []
    with contextlib.ExitStack() as stack:
        for protocol, alpn in ("grpc", "h2"), ("http", "http/1.1"):
            for kind, settings in kinds.items():
                listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                descriptors.append(listener.fileno())
                found[protocol, kind] = f"https://127.0.0.1:{listener.getsockname()[1]}"
                config += f"listen {protocol}_{kind}\n server triton {address.url(protocol)}\n"
                config += f" bind fd@{listener.fileno()} ssl {settings} alpn {alpn}\n"
        (path := files["server"].with_name("haproxy.cfg")).write_text(config)
        command = [tool("haproxy"), "-q", "-db", "-n", "200", "-f", path]
        with subprocess.Popen(command, pass_fds=descriptors) as proxy:
            stack.close()
            yield found
            proxy.terminate()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_command_reaches_it(dev, served, urls, files, protocol):
    plain, mutual = urls[protocol, "plain"], urls[protocol, "mutual"]
    trusting = "-m", "hits", "--protocol", protocol, "--tls-ca", files["server"]
    ours = "--tls-cert", files["client"], "--tls-key", f"{files['client']}.key"
    answer = dev("infer", "HITS=[[1,2,3]]", "--json", "--url", plain, *trusting).stdout
    assert json.loads(answer) == {"OUT_HITS": [[1, 2, 3]]}
    both = "--url", plain, "--against", mutual, "--limit", 10
    assert "No difference" in dev("compare", *both, *trusting, *ours).stdout
    assert "hits" in dev("bench", "-c", 1, *QUICK, "--url", mutual, *trusting, *ours).stdout


def test_the_fixtures_reach_it(served, urls, files):
    args = f"--triton-url={urls['grpc', 'plain']}", f"--triton-tls-ca={files['server']}"
    assert "1 passed" in run_tests(served, *args)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_what_cannot_be_trusted_is_refused_with_the_cause(dev, urls, files, protocol):
    def said(url, *args, status=1):
        line = "infer", "-m", "hits", "--protocol", protocol, "--url", url
        return dev(*line, *args, status=status).output

    plain, trusting = urls[protocol, "plain"], ("--tls-ca", files["server"])
    assert "--tls-ca" in said(plain)
    assert "must name the host" in said(urls[protocol, "misnamed"], "--tls-ca", files["misnamed"])
    assert "--tls-cert" in said(urls[protocol, "mutual"], *trusting)
    assert "needs https://" in said(plain.removeprefix("https://"))
    assert "https://" in said(plain.removeprefix("https://"), *trusting, status=2)
    assert "in PEM form" in said(plain, "--tls-ca", __file__)
    assert "a certificate and its key" in said(plain, "--tls-cert", files["client"])

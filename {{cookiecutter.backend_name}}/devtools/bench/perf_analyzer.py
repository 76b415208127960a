"""Installs NVIDIA's load generator and takes one measurement with it."""

import base64
import csv
import json
import re
import shutil
import ssl
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..client import Parameter, Tls
from ..client.headers import Headers
from ..client.tls import SCHEME
from ..errors import DevError
from ..server import wheels
from ..server.cache import cached, unpack_wheel
from ..tensors import Array, to_wire

# Later wheels need glibc 2.38.
_VERSION = "2.51.0"
_FOLDER = f"perf-analyzer-{_VERSION}"
# The server's wheel has these two, under names with a hash in them.
_LIBRARIES = {"libb64.so.0d": "libb64-*", "libcudart.so.12": "libcudart-*"}
_LAUNCHER = """#!/bin/sh
here=${0%/*}
LD_LIBRARY_PATH="$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" exec "$here/perf_analyzer.bin" "$@"
"""
# perf_analyzer reports the last three windows once they agree. Any agreement will do here:
# callers judge noise from interleaved rounds, and want a known duration.
_WINDOWS = 3
_ANY_SPREAD = "--stability-percentage=100000"
_PROFILE = "profile.json"

Example = Mapping[str, Array]


@dataclass(frozen=True)
class Load:
    """What to send. Shapes and arrays are one example, without the batch dim."""

    model: str
    url: str
    protocol: str = "grpc"
    concurrency: int = 1
    batch_size: int = 1
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    inputs: str | Path | Example | Sequence[Example] | Sequence[Sequence[Example]] = "random"
    """"random", "zero", a data file, one request's arrays, many in turn, or sequences of them."""
    shared_memory: str = "none"
    """"none", "system" or "cuda"."""
    output_bytes: int | None = None
    """Shared memory for each output of open size."""
    streaming: bool = False
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    seconds: float = 3
    request_count: int | None = None
    """Send exactly this many, however long that takes."""
    args: Sequence[str] = ()
    tls: Tls | None = None
    """As for a `Client`."""
    headers: Headers = field(default_factory=Headers)
    times_first_response: bool = False


@dataclass(frozen=True)
class Measurement:
    """Times are in microseconds."""

    requests_per_second: float
    inferences_per_second: float
    """Counts each example in a batch."""
    latency_mean: float
    latency_p50: float
    latency_p90: float
    latency_p99: float
    server_queue: float
    server_compute: float
    """In the backend: reading inputs, running, and writing outputs."""
    first_response_p50: float = 0
    """Of a stream, where the load asks for that."""
    first_response_p99: float = 0


def install() -> Path:
    """The cached `perf_analyzer`, downloaded on first use."""

    def fill(folder: Path) -> None:
        unpack_wheel(f"tritonclient=={_VERSION}", folder / "wheel")
        program = folder / "wheel/bin/perf_analyzer"
        libraries = wheels.bundled_libraries(wheels.install())
        if libraries is None or not program.exists():
            raise DevError("there is no perf_analyzer for this platform; name your own")
        program.rename(folder / "perf_analyzer.bin").chmod(0o755)
        shutil.rmtree(folder / "wheel")
        (folder / "lib").mkdir()
        for name, pattern in _LIBRARIES.items():
            shutil.copy(next(libraries.glob(pattern)), folder / "lib" / name)
        (folder / "perf_analyzer").write_text(_LAUNCHER)
        (folder / "perf_analyzer").chmod(0o755)

    needs = ["perf_analyzer", "perf_analyzer.bin", *(f"lib/{name}" for name in _LIBRARIES)]
    return cached(_FOLDER, fill, needs) / "perf_analyzer"


def measure(load: Load, executable: Path | None = None, timeout: float = 600) -> Measurement:
    if executable is None or Path(executable).parent.name == _FOLDER:
        _refuse_capitals(load.parameters)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.csv")
        command = [str(executable or install()), *_arguments(load, report), *load.args]
        try:
            done = subprocess.run(command, capture_output=True, timeout=timeout, check=False)
        except subprocess.TimeoutExpired:
            raise DevError(f"perf_analyzer did not finish in {timeout:g} s") from None
        rows = list(csv.DictReader(report.read_text().splitlines())) if report.exists() else []
        waits = _first_responses(report.with_name(_PROFILE)) if rows else []
    if done.returncode != 0 or not rows:
        said = (done.stderr.strip() or done.stdout).decode(errors="replace")
        lines = dict.fromkeys(said.partition("Usage:")[0].strip().splitlines())
        raise DevError(f'perf_analyzer could not measure "{load.model}":\n' + "\n".join(lines))
    p50, p99 = map(float, np.percentile(waits or [0], [50, 99]))
    measured = _measurement(rows[0], load.batch_size)
    return replace(measured, first_response_p50=p50, first_response_p99=p99)


def _first_responses(profile: Path) -> list[float]:
    experiments = json.loads(profile.read_bytes())["experiments"] if profile.exists() else []
    requests = (request for each in experiments for request in each["requests"])
    return [
        (r["response_timestamps"][0] - r["timestamp"]) / 1000
        for r in requests
        if r["response_timestamps"]
    ]


def _arguments(load: Load, report: Path) -> list[str]:
    arguments = [
        *("-m", load.model, "-i", load.protocol, "-b", str(load.batch_size)),
        *_address(load),
        *(f"-H{name}:{value}" for name, value in load.headers.now().items()),
        *("-f", str(report), "--verbose-csv"),
        f"--concurrency-range={load.concurrency}",
        f"--shared-memory={load.shared_memory}",
        f"--input-data={_input_data(load, report.with_name('inputs.json'))}",
        *(f"--shape={name}:{','.join(map(str, dims))}" for name, dims in load.shapes.items()),
        *(_parameter(key, value) for key, value in load.parameters.items()),
    ]
    if load.request_count:
        arguments.append(f"--request-count={load.request_count}")
    else:
        # It waits 1.2 times the interval in each window.
        milliseconds = max(round(load.seconds * 1000 / _WINDOWS / 1.2), 1)
        arguments += [f"--measurement-interval={milliseconds}", _ANY_SPREAD]
    if load.output_bytes is not None:
        arguments.append(f"--output-shared-memory-size={load.output_bytes}")
    if load.streaming:
        arguments += ["--streaming", "--async"]
    if load.times_first_response:
        arguments.append(f"--profile-export-file={report.with_name(_PROFILE)}")
    return arguments


def _address(load: Load) -> list[str]:
    if not (load.tls or load.url.startswith(SCHEME)):
        return ["-u", load.url]
    tls, url = load.tls or Tls(), load.url.rpartition("://")[2]
    if load.protocol == "grpc":
        words = ["-u", url, "--ssl-grpc-use-ssl"]
        options = "grpc-root-certifications", "grpc-certificate-chain", "grpc-private-key"
    else:
        words = ["-u", f"https://{url}"]
        options = "https-ca-certificates", "https-client-certificate", "https-private-key"
    # It was built elsewhere, and does not know where this system keeps its authorities.
    files = tls.ca or ssl.get_default_verify_paths().cafile, tls.cert, tls.key_file
    return [*words, *(f"--ssl-{o}-file={f}" for o, f in zip(options, files, strict=True) if f)]


def _refuse_capitals(parameters: Mapping[str, Parameter]) -> None:
    for key, value in parameters.items():
        if re.search("[A-Z]", key + (value if isinstance(value, str) else "")):
            raise DevError(
                f"perf_analyzer {_VERSION} would send the parameter {key}={value} in lower case; "
                "set it in the config, or name a perf_analyzer that keeps capitals"
            )


def _parameter(key: str, value: Parameter) -> str:
    if isinstance(value, float):
        raise DevError(f'perf_analyzer cannot send the float "{key}"; send it as a string')
    kind = {bool: "bool", int: "int", str: "string"}[type(value)]
    return f"--request-parameter={key}:{str(value).lower() if kind == 'bool' else value}:{kind}"


def _input_data(load: Load, path: Path) -> str | Path:
    if isinstance(load.inputs, str | Path):
        return load.inputs
    requests = [load.inputs] if isinstance(load.inputs, Mapping) else load.inputs
    path.write_text(json.dumps({"data": requests}, default=_encoded))
    return path


def _encoded(array: Array | Example) -> Mapping[str, object]:
    if isinstance(array, Mapping):
        return dict(array)
    if array.size == 0:  # an empty "b64" crashes perf_analyzer
        return {"shape": array.shape, "content": []}
    return {"shape": array.shape, "b64": base64.b64encode(to_wire(array)).decode()}


def _measurement(row: Mapping[str, str], batch_size: int) -> Measurement:
    inferences = float(row["Inferences/Second"])
    stages = ("Input", "Infer", "Output")
    return Measurement(
        requests_per_second=inferences / batch_size,
        inferences_per_second=inferences,
        latency_mean=float(row["Avg latency"]),
        latency_p50=float(row["p50 latency"]),
        latency_p90=float(row["p90 latency"]),
        latency_p99=float(row["p99 latency"]),
        server_queue=float(row["Server Queue"]),
        server_compute=sum(float(row[f"Server Compute {stage}"]) for stage in stages),
    )

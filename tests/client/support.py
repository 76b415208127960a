"""Drives project/call.cc, and stands in for a server that misbehaves."""

import contextlib
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from tritonclient.grpc import service_pb2, service_pb2_grpc

INTERNAL, NOT_FOUND, INVALID, UNAVAILABLE = (f"error {code} " for code in (1, 2, 3, 4))


def needs_grpc():
    if not shutil.which("grpc_cpp_plugin"):
        pytest.skip("gRPC for C++ (libgrpc++-dev, protobuf-compiler-grpc) is not installed")


def _words(settings):
    return [f"{key}={value}" for key, value in settings.items()]


class Caller:
    """One tp::Client, in a program that is killed if it takes two minutes."""

    def __init__(self, program, servers, options):
        self.process = subprocess.Popen(
            [program, servers, *_words(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.watchdog = threading.Timer(120, self.process.kill)

    def __enter__(self):
        self.watchdog.start()
        return self

    def __exit__(self, *_):
        self.process.communicate()
        self.watchdog.cancel()
        assert self.process.returncode == 0

    def send(self, **line):
        print(*_words(line), file=self.process.stdin, flush=True)

    def read(self):
        return self.process.stdout.readline().strip()

    def __call__(self, **line):
        self.send(**line)
        return self.read()

    def many(self, calls, **line):
        self.send(calls=calls, **line)
        return [self.read() for _ in range(calls)]


class FakeServer(service_pb2_grpc.GRPCInferenceServiceServicer):
    """Serves `tagger` on loopback. Tests change its attributes."""

    def __init__(self):
        self.calls = []
        self.headers = {}
        self.peers = set()
        self.on = {}
        self.labels_type = "INT64"
        self.spoil = lambda response: None

    @contextlib.contextmanager
    def serving(self):
        with ThreadPoolExecutor(16) as pool:
            server = grpc.server(pool)
            service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(self, server)
            self.url = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
            server.start()
            try:
                yield self
            finally:
                server.stop(0).wait()

    def _note(self, method, context):
        self.calls.append(method)
        self.headers = dict(context.invocation_metadata())
        self.peers.add(context.peer())
        self.on.get(method, lambda _: None)(context)

    def RepositoryIndex(self, _, context):
        self._note("index", context)
        return service_pb2.RepositoryIndexResponse()

    def ModelMetadata(self, request, context):
        self._note("metadata", context)
        tensors = {
            "tagger": (
                [("HITS", "FP32", [-1, 3]), ("OFFSET", "FP32", [1])],
                [("LABELS", self.labels_type, [-1]), ("SAME_HITS", "FP32", [-1, 3])],
            ),
            "digits": ([("VALUE", "INT64", [1])], [("ANSWER", "INT64", [1])]),
        }[request.name]
        inputs, outputs = (
            [{"name": n, "datatype": t, "shape": s} for n, t, s in side] for side in tensors
        )
        return service_pb2.ModelMetadataResponse(inputs=inputs, outputs=outputs)

    def ModelInfer(self, request, context):
        self._note("infer", context)
        name = "LABELS" if request.model_name == "tagger" else "ANSWER"
        response = service_pb2.ModelInferResponse(
            outputs=[{"name": name, "datatype": "INT64", "shape": [1]}],
            raw_output_contents=[np.int64(42).tobytes()],
        )
        self.spoil(response)
        return response


def failing(code, times=1_000_000):
    left = iter(range(times))

    def fail(context):
        if next(left, None) is not None:
            context.abort(code, "planted")

    return fail

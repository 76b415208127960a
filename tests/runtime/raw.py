"""Requests that tritonclient would refuse to make, and system shared memory."""

import contextlib
import http.client
import itertools
import json
import time
from dataclasses import dataclass

import numpy as np

from benchmarks.regions import system_region


@dataclass(frozen=True)
class Reply:
    status: int
    body: dict

    @property
    def error(self):
        return self.body.get("error", "")

    def output(self, name):
        return next(each for each in self.body["outputs"] if each["name"] == name)


def post(served, path, body, headers=()):
    connection = http.client.HTTPConnection(served.server.http_url, timeout=60)
    with contextlib.closing(connection):
        connection.request("POST", path, body, dict(headers))
        reply = connection.getresponse()
        return Reply(reply.status, json.loads(reply.read() or "{}"))


def infer_json(served, model, **request):
    return post(served, f"/v2/models/{model}/infer", json.dumps(request))


def infer_binary(served, model, tensors, padding=0, cuts=()):
    """`tensors` are (name, datatype, shape, bytes). `cuts` split the data into HTTP chunks."""
    inputs = [
        {"name": n, "datatype": t, "shape": s, "parameters": {"binary_data_size": len(data)}}
        for n, t, s, data in tensors
    ]
    header = json.dumps({"inputs": inputs}).encode() + b" " * padding
    body = header + b"".join(data for *_, data in tensors)

    def chunks():
        edges = [0, *(len(header) + cut for cut in cuts), len(body)]
        for start, end in itertools.pairwise(edges):
            yield body[start:end]
            time.sleep(0.02)  # or the server may read two chunks into one buffer

    headers = {"Inference-Header-Content-Length": len(header)}
    return post(served, f"/v2/models/{model}/infer", chunks() if cuts else body, headers)


@dataclass(frozen=True)
class Region:
    name: str
    memory: memoryview

    def tensor(self, name, offset, size, **described):
        where = {"region": self.name, "offset": offset, "byte_size": size}
        parameters = {f"shared_memory_{key}": value for key, value in where.items()}
        return {"name": name, "parameters": parameters, **described}

    def put(self, name, datatype, array, offset):
        self.memory[offset : offset + array.nbytes] = array.tobytes()
        return self.tensor(name, offset, array.nbytes, datatype=datatype, shape=array.shape)

    def get(self, dtype, count, offset):
        return np.frombuffer(self.memory, dtype, count, offset).copy()


@contextlib.contextmanager
def shared_memory(served, size):
    with system_region(served.grpc.triton, size) as (name, memory):
        yield Region(name, memory)

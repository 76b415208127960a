"""Calls to the transposing model, written from the protocol and with no client library."""

import json
import urllib.request

import numpy as np
from tritonclient.grpc import service_pb2


def grpc_request(hits, raw=False, delay_ms=0):
    request = service_pb2.ModelInferRequest(model_name="my_backend")
    points = request.inputs.add(name="HITS", datatype="FP32", shape=hits.shape)
    delay = request.inputs.add(name="DELAY_MS", datatype="INT32", shape=[1])
    if raw:
        request.raw_input_contents.extend([hits.tobytes(), np.int32(delay_ms).tobytes()])
    else:
        points.contents.fp32_contents.extend(hits.ravel().tolist())
        delay.contents.int_contents.append(delay_ms)
    return request


def grpc_answer(response):
    values = np.frombuffer(response.raw_output_contents[0], np.float32)
    return values.reshape(response.outputs[0].shape)


def http_transpose(url, hits, delay_ms=0):
    inputs = [
        {"name": "HITS", "datatype": "FP32", "shape": hits.shape, "data": hits.ravel().tolist()},
        {"name": "DELAY_MS", "datatype": "INT32", "shape": [1], "data": [delay_ms]},
    ]
    body = json.dumps({"inputs": inputs}).encode()
    with urllib.request.urlopen(f"http://{url}/v2/models/my_backend/infer", body, 60) as reply:
        (output,) = json.load(reply)["outputs"]
    return np.array(output["data"], np.float32).reshape(output["shape"])

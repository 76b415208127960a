"""gRPC with no client library between: for cancelling, final flags and requests in flight.

The models take an INT32 tensor X, and answer with an INT32 tensor Y.
"""

from dataclasses import dataclass

import grpc
import numpy as np
from tritonclient.grpc import service_pb2, service_pb2_grpc

TIMEOUT = 60
_FIELDS = {bool: "bool_param", int: "int64_param", str: "string_param"}


@dataclass(frozen=True)
class Event:
    """One message of a stream."""

    y: list | None = None
    final: bool = False
    error: str = ""


def ints(*values):
    return {"X": np.array(values, np.int32)}


def request(model, x, request_id="", **parameters):
    array = np.array(x, np.int32)
    message = service_pb2.ModelInferRequest(model_name=model, id=request_id)
    message.inputs.add(name="X", datatype="INT32", shape=array.shape)
    message.raw_input_contents.append(array.tobytes())
    for key, value in parameters.items():
        setattr(message.parameters[key], _FIELDS[type(value)], value)
    return message


def y_of(response):
    for output, content in zip(response.outputs, response.raw_output_contents, strict=True):
        if output.name == "Y":
            return np.frombuffer(content, np.int32).tolist()
    return None


def event_of(message):
    final = message.infer_response.parameters["triton_final_response"].bool_param
    return Event(y_of(message.infer_response), final, message.error_message)


class Wire:
    def __init__(self, served):
        options = [("grpc.enable_http_proxy", 0)]
        self._channel = grpc.insecure_channel(served.server.grpc_url, options)
        self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)

    def close(self):
        self._channel.close()

    def start(self, model, x, metadata=(), **parameters):
        """A future, with result(), exception() and cancel()."""
        message = request(model, x, **parameters)
        return self._stub.ModelInfer.future(message, timeout=TIMEOUT, metadata=metadata)

    def open(self, *requests):
        """An iterator over a stream's messages, with cancel(). It ends when the server is done."""
        for each in requests:
            each.parameters["triton_enable_empty_final_response"].bool_param = True
        return self._stub.ModelStreamInfer(iter(requests), timeout=TIMEOUT)

    def events(self, model, x, **parameters):
        return [event_of(message) for message in self.open(request(model, x, **parameters))]

"""Stands for `tritonserver`: the frontends of NVIDIA's wheel, over a core that ctypes loads.

    tritonserver.py CORE FRONTENDS [the options that tests.runtime.serving gives]

Only the wheel's compiled half is used, since its Python half imports a wheel of the core.
"""

import argparse
import ctypes
import importlib
import os
import signal
import sys

EXPLICIT_MODEL_CONTROL = 2
# The frontends have no defaults of their own, and refuse a missing setting.
SETTINGS = {
    "http": {"thread_count": 4, "header_forward_pattern": ""},
    "grpc": {
        **dict.fromkeys(["use_ssl", "use_mutual_auth", "keepalive_permit_without_calls"], False),
        **dict.fromkeys(["server_cert", "server_key", "root_cert", "forward_header_pattern"], ""),
        **dict.fromkeys(["max_connection_age_ms", "max_connection_age_grace_ms"], 0),
        **dict.fromkeys(["keepalive_time_ms", "keepalive_timeout_ms"], 3_600_000),
        **dict.fromkeys(["http2_max_pings_without_data", "http2_max_ping_strikes"], 2),
        "http2_min_recv_ping_interval_without_data_ms": 300_000,
        "infer_compression_level": 0,
        "infer_thread_count": 2,
        "infer_allocation_pool_size": 8,
        "max_response_pool_size": 2**31 - 1,
    },
    "metrics": {"thread_count": 1},
}


def arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("core")
    parser.add_argument("frontends")
    parser.add_argument("--id", type=str.encode)
    parser.add_argument("--model-repository", type=str.encode)
    parser.add_argument("--model-control-mode", choices=["explicit"], required=True)
    parser.add_argument("--load-model", type=str.encode, action="append", default=[])
    for service in "http", "grpc":
        parser.add_argument(f"--{service}-address", choices=["127.0.0.1"])
    for service in SETTINGS:
        parser.add_argument(f"--{service}-port", type=int, required=True)
    return parser.parse_args()


class Core:
    def __init__(self, path):
        self._library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
        self._library.TRITONSERVER_ErrorMessage.restype = ctypes.c_char_p

    def call(self, name, *values):
        function = self._library[f"TRITONSERVER_{name}"]
        function.restype = ctypes.c_void_p
        if error := function(*values):
            message = self._library.TRITONSERVER_ErrorMessage(ctypes.c_void_p(error))
            print(f"error: {message.decode()}", flush=True)
            os._exit(1)  # an ordinary exit would wait for the core's threads

    def start(self, given):
        options, server = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("ServerOptionsNew", ctypes.byref(options))
        self.call("ServerOptionsSetServerId", options, given.id)
        self.call("ServerOptionsSetModelRepositoryPath", options, given.model_repository)
        self.call("ServerOptionsSetModelControlMode", options, EXPLICIT_MODEL_CONTROL)
        self.call("ServerOptionsSetStrictModelConfig", options, False)
        for model in given.load_model:
            self.call("ServerOptionsSetStartupModel", options, model)
        self.call("ServerNew", ctypes.byref(server), options)
        self.call("ServerOptionsDelete", options)
        return server


def main():
    given = arguments()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])  # before any thread starts
    core = Core(given.core)
    server = core.start(given)
    sys.path.insert(0, given.frontends)
    bindings = importlib.import_module("tritonfrontend_bindings")
    running = []
    for service, settings in SETTINGS.items():
        port = getattr(given, f"{service}_port")
        place = {"address": "127.0.0.1", "port": port, "reuse_port": False}
        frontend = getattr(bindings, f"TritonFrontend{service.title()}")
        running.append(frontend(server.value, settings | place))
        running[-1].start()
    signal.sigwait([signal.SIGTERM])
    core.call("ServerStop", server)
    for frontend in running:
        frontend.stop()
    running.clear()
    core.call("ServerDelete", server)


if __name__ == "__main__":
    main()

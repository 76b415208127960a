"""The tests' side of board.h."""

import ctypes
import enum
import mmap
import time


class Fault(enum.IntEnum):
    NONE = 0
    CALL = 1
    ALLOCATION = 2
    EXHAUSTION = 3
    UNRECORDED = 4
    RECORDED_TWICE = 5


_COUNTERS = ["fault", "countdown", "fired", "epoch", "entered", "models", "requests", "handles"]


class Board(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in [*_COUNTERS, "allocations"]),
        ("function", ctypes.c_char * 128),
        ("breach", ctypes.c_char * 256),
    )

    @classmethod
    def create(cls, path):
        path.write_bytes(bytes(ctypes.sizeof(cls)))
        with path.open("r+b") as file:
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))

    def arm(self, fault, after=0, function=""):
        self.function, self.countdown, self.fired = function.encode(), after, 0
        self.fault = fault

    def disarm(self):
        self.fault = Fault.NONE

    def reaches(self, seconds=30, **expected):
        """Waits for these counts: a client has its answer before the runtime has tidied up."""
        deadline = time.monotonic() + seconds
        while True:
            counts = {name: getattr(self, name) for name in expected}
            assert not self.breach, self.breach.decode()
            if counts == expected:
                return
            assert time.monotonic() < deadline, f"left behind: {counts}, not {expected}"
            time.sleep(0.0002)

"""Starts the pipeline in processes of its own, and turns a crash or a hang into an exception."""

import contextlib
import itertools
import os
import re
import resource
import signal
import subprocess
import tempfile
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..client.events import Answer, Event
from ..project import Project
from ..project.event_socket import EventSocket, Request
from ..project.pipeline_process import PipelineProcess
from ..server.guarded_process import describe_exit
from ..tensors import Signature
from . import cpu, crash_logs
from .callees import Callees
from .cases import Case

Answers = list[Answer]
"""A case's: one for each of its events."""
# An extreme input may ask for endless responses, or for all of this machine's memory.
_MOST_RESPONSES = 2000
_MOST_GIB = 4
_START_SECONDS = 600
_REPORT_SECONDS = 5
_TICK_SECONDS = 0.02
_BURST_MS = 10
_HISTORY = 4000
_LOG_BYTES = 1 << 20


@dataclass
class CrashError(Exception):
    what: str
    """Follows "the pipeline"."""
    line: str | None
    """The user's own, as FILE:LINE."""
    log: str
    history: Sequence[Case]
    """What the process was sent, the latest last. Empty if it did not start."""
    launcher: "Launcher"
    is_hang: bool = False
    last_lines: Sequence[str] = ()
    """What the pipeline wrote during its last call."""


@dataclass(frozen=True)
class Launcher:
    project: Project
    command: Sequence[str]
    callees: Callees
    timeout: float
    reports_crashes: bool = True
    environment: Mapping[str, str] = field(default_factory=dict)

    @contextlib.contextmanager
    def start(self, instances: int = 1) -> Iterator["Run"]:
        with contextlib.closing(Run(self, instances)) as run:
            with run.watched(0, _START_SECONDS):
                config, run.greeting = run.process.greeting()
            run.signature = Signature.of(config)
            yield run

    def replay(self, cases: Sequence[Case]) -> list[Answers]:
        """In turn, in a new process."""
        with self.start() as run:
            return list(map(run.answers, cases))


class Run:
    """One process. Each of its instances may be used by a thread of its own."""

    signature: Signature
    greeting: Mapping[str, Any]

    def __init__(self, launcher: Launcher, instances: int) -> None:
        self.history: deque[Case] = deque(maxlen=_HISTORY)
        self.heap_bytes = 0
        self.meetings = 0
        """The calls during which another instance began or ended one."""
        self._launcher, self._log = launcher, tempfile.TemporaryFile()  # noqa: SIM115 (see close)
        self._log_size_before_call = 0
        self._cpu_seconds = 0.0
        self._deadlines: dict[int, tuple[float, float]] = {}
        """For each instance in a call: by the clock, and in `_cpu_seconds`."""
        self._overstepped, self._is_hang, self._closed = "", False, threading.Event()
        callees = launcher.callees
        words = [*launcher.command, *(f"--callee={name}" for name in callees.names)]
        calls = EventSocket() if callees.names else None
        self.process = PipelineProcess(
            words + ["--report-crashes"] * launcher.reports_crashes,
            instances,
            calls,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            env={**os.environ, **launcher.environment},
        )
        with contextlib.suppress(OSError):
            resource.prlimit(self.process.popen.pid, resource.RLIMIT_CORE, (0, 0))
        threading.Thread(target=self._watch, daemon=True).start()
        if calls:
            threading.Thread(target=callees.serve, args=[calls], daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self.process.popen.kill()
        self.process.stop()
        self._log.close()

    def answers(self, case: Case, repeat: int = 1, heap: bool = False) -> Answers:
        """With `repeat`, a lone event gets the first answer that differs from its first one."""
        self.history += [case] * min(repeat, _HISTORY)
        rounds, repeat = (1, repeat) if len(case.events) == 1 else (repeat, 1)
        for _ in range(rounds):
            found = [self._batch([e], 0, repeat=repeat, heap=heap)[0] for e in case.events]
        return found

    def burst(self, case: Case, instance: int) -> Answers:
        """As `answers`, with a lone event repeated for a moment. It gets no pause between runs."""
        self.history.append(case)
        length = _BURST_MS if len(case.events) == 1 else 0
        return [self._batch([e], instance, repeat=1, burst_ms=length)[0] for e in case.events]

    def side_by_side(self, cases: Sequence[Case], batched: bool) -> list[Answers]:
        """The first step of each, then the second of each, and so on."""
        self.history += cases
        found: list[Answers] = [[] for _ in cases]
        for steps in itertools.zip_longest(*(case.events for case in cases)):
            events = [event for event in steps if event]
            batches = [events] if batched else [[event] for event in events]
            answers = (answer for each in batches for answer in self._batch(each, 0, repeat=1))
            for own, _ in filter(lambda pair: pair[1], zip(found, steps, strict=True)):
                own.append(next(answers))
        return found

    def finish(self) -> str:
        """Lets the pipeline end in order, and gives the log."""
        with self.watched(0, self._launcher.timeout):
            self.process.stop()
        return self.log()

    def log(self, start: int = 0) -> str:
        """From that byte on, or its end if it is long."""
        start = max(self._log_size() - _LOG_BYTES, start)
        data = os.pread(self._log.fileno(), _LOG_BYTES, start)
        return data.decode(errors="replace")

    def memory(self, kind: str) -> int:
        """In bytes, by its name in /proc; 0 once the process has ended."""
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{self.process.popen.pid}/status").read_text(errors="replace")
            return sum(int(n) << 10 for n in re.findall(rf"^{kind}:\s*(\d+)", status, re.MULTILINE))
        return 0

    def crash(self, otherwise: str) -> CrashError:
        log = self.log()
        what, report = crash_logs.cause(log)
        line = crash_logs.users_line(report, self._launcher.project)
        what = self._overstepped or what or otherwise
        said = crash_logs.last_lines(self.log(self._log_size_before_call))
        return CrashError(what, line, log, list(self.history), self._launcher, self._is_hang, said)

    @contextlib.contextmanager
    def watched(self, instance: int, seconds: float) -> Iterator[None]:
        self._deadlines[instance] = time.monotonic() + seconds, self._cpu_seconds + seconds
        try:
            yield
        except (EOFError, OSError):
            status = self.process.popen.wait()
            raise self.crash(describe_exit(status)) from None
        finally:
            del self._deadlines[instance]

    def _log_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def _batch(self, events: Sequence[Event], instance: int, **header: Any) -> Answers:
        socket, header["most_steps"] = self.process.sockets[instance], _MOST_RESPONSES
        self._log_size_before_call = self._log_size()
        with self.watched(instance, self._launcher.timeout * len(events)):
            for index, event in enumerate(events, 1):
                socket.send_request(_request(event), more=index < len(events), **header)
            received = [socket.receive_answer() for _ in events]
        if failure := self._launcher.callees.failure:
            raise failure
        for _, last in received:
            self.heap_bytes = last.get("heap", self.heap_bytes)
            self.meetings = max(self.meetings, last["meetings"])
            if last.get("fatal"):
                raise self.crash(f"has a fatal error: {last['error']}")
        return [answer for answer, _ in received]

    def _is_overdue(self, now: float) -> bool:
        """On a busy machine, a call that is still computing gets its whole time on a core."""
        pid = self.process.popen.pid
        return any(
            now > by_clock and (self._cpu_seconds > by_cpu or not cpu.wants_a_core(pid))
            for by_clock, by_cpu in list(self._deadlines.values())
        )

    def _watch(self) -> None:
        popen, most, timeout = self.process.popen, 0, self._launcher.timeout
        excused = 0.0
        while not self._closed.wait(_TICK_SECONDS):
            now, used = time.monotonic(), self.memory("RssAnon")
            self._cpu_seconds = cpu.seconds_used(popen.pid)
            if self._launcher.callees.is_starting:
                excused = now + timeout
            if not self.history:  # start-up may take what it needs
                most = used + (_MOST_GIB << 30)
            if used > (most or _MOST_GIB << 30):
                self._overstepped = f"takes over {_MOST_GIB} GiB more memory than at its start"
                break
            if now > excused and self._is_overdue(now):
                self._overstepped, self._is_hang = f"gives no answer in {timeout:g} s", True
                break
        else:
            return
        popen.send_signal(signal.SIGABRT)  # for its stack
        self._closed.wait(_REPORT_SECONDS)
        popen.kill()


def _request(event: Event) -> Request:
    """A sequence has the same id in every process, in case its answers depend on that."""
    number = zlib.crc32((event.sequence or "").encode(errors="replace")) // 2 or 1
    step = (number, event.step.start, event.step.end) if event.step else None
    return Request(event.name, event.inputs, event.parameters, (), step)

"""A child process that keeps its output, and cannot outlive this one."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence

from ..errors import DevError

# Its input closes when this process ends, however it ends. (The kernel's parent-death signal
# would not do: it fires when the starting *thread* ends.)
_GUARD = """
read -r _
kill -s TERM -- "$1"
for _ in 1 2 3 4 5 6 7 8 9 10; do kill -s 0 -- "$2" || exit; sleep 0.5; done
kill -s KILL -- "$2"
"""


class GuardedProcess:
    """With `terminal`, the child shares our input, output and Ctrl-C, as a debugger must."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], terminal: bool = False
    ) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (stop closes it)
        self._final_output = b""
        # The file has no name that could be left behind, yet other processes can open it here.
        self.output_path = "" if terminal else f"/proc/{os.getpid()}/fd/{self._output.fileno()}"
        try:
            # In a session of its own, Ctrl-C reaches only us, and we stop the child in order.
            self._child = subprocess.Popen(
                command,
                env=environment,
                stdin=None if terminal else subprocess.DEVNULL,
                stdout=None if terminal else self._output,
                stderr=None if terminal else subprocess.STDOUT,
                start_new_session=not terminal,
            )
        except OSError as error:
            self._output.close()
            raise DevError(f"cannot run {command[0]}: {error.strerror}") from error
        self.pid = self._child.pid
        group = self.pid if terminal else -self.pid
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", str(self.pid), str(group)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def poll(self) -> int | None:
        return self._child.poll()

    def output(self, offset: int = 0) -> bytes:
        if self._output.closed:
            return self._final_output[offset:]
        descriptor = self._output.fileno()
        return os.pread(descriptor, max(os.fstat(descriptor).st_size - offset, 0), offset)

    def stop(self, timeout: float) -> int:
        if not self._output.closed:
            try:
                self._child.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._child.wait(timeout)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self.pid, signal.SIGKILL)  # Python models are processes of their own
                self._child.kill()
                self._child.wait()
                self._guard.kill()
                self._guard.communicate()
                self._final_output = self.output()
                self._output.close()
        return self._child.returncode


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"

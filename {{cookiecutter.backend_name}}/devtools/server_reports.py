"""The part of the pytest plugin that shows the server's log, and carries on after its death."""

from collections.abc import Callable, Generator
from typing import Any

import pytest

from .errors import DevError
from .server import Server
from .server.witness import Witness

_LOG = "Captured tritonserver log"
_DEATH = "tritonserver died"


class ServerReports:
    """`own` is the server if the tests started it, and so can start it again."""

    def __init__(self, witness: Witness, own: Server | None = None) -> None:
        self._witness = witness
        self._own = own
        self._following = True
        self._unshown = own.log() if own else ""
        self.after_restart: list[Callable[[], None]] = []

    def close(self) -> None:
        self._following = False
        self._witness.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._following and (report.failed or self._unshown or self._witness.has_news()):
            death = self._witness.death()
            log, self._unshown = self._unshown + self._witness.news(), ""
            if death:
                report.sections.append((_DEATH, f"{log}{death}\n{self._recover(item.session)}"))
            elif report.failed and log:
                report.sections.append((_LOG, log))
        return report

    def _recover(self, session: pytest.Session) -> str:
        """Or else every later test would fail for want of a server."""
        self.close()
        outcome = "`dev serve` has no server for the remaining tests"
        if self._own:
            try:
                self._own.restart()
            except DevError as error:
                outcome = f"The server did not start again: {error}"
            else:
                self._witness, self._following = self._own.witness(), True
                for reconnect in self.after_restart:
                    reconnect()
                return "A new server has taken its place."
        session.shouldfail = outcome
        return outcome


def summarise_deaths(terminal: Any) -> None:
    """Also those in a test that passed, as one does that expects its request to fail."""
    for report in (report for reports in terminal.stats.values() for report in reports):
        if text := dict(getattr(report, "sections", ())).get(_DEATH):
            terminal.section(f"{_DEATH} in {report.nodeid}", red=True)
            terminal.line("\n".join(text.splitlines()[-2:]) if report.failed else text)

"""Shows what `dev check` found, as text or as JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .findings import Finding

_FORMAT = 1
_MOST_DETAILS = 4
PASSED, FAILED, ADVICE, NOT_RUN, SKIPPED = "passed", "failed", "advice", "not run", "skipped"
NO_NEED = "no need"


@dataclass(frozen=True)
class Saved:
    finding: Finding
    path: Path
    """Of the events that show it."""
    command: str


@dataclass(frozen=True)
class Row:
    check: str
    status: str
    summary: str = ""
    advice: str = ""
    findings: Sequence[Saved] = ()


@dataclass
class Report:
    model: str
    rows: list[Row] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    lacks_gpu: bool = False
    has_answers: bool = False
    """Otherwise next to nothing was checked."""

    def checks(self, status: str) -> list[str]:
        return [row.check for row in self.rows if row.status == status]

    @property
    def passed(self) -> bool:
        """Some check has run on events that were answered, and none has found a fault."""
        has_run = any(map(self.checks, (PASSED, ADVICE, NO_NEED)))
        return self.has_answers and has_run and not self.checks(FAILED)

    @property
    def exit_status(self) -> int:
        return 1 if self.checks(FAILED) else 0 if self.passed or self.lacks_gpu else 2

    def verdict(self) -> str:
        if failed := self.checks(FAILED):
            return f'"{self.model}" fails: {", ".join(failed)}.'
        if not self.has_answers:
            why = "there is no GPU" if self.lacks_gpu else "it answered no event; name a data set"
            return f'"{self.model}" was not checked, as {why}.'
        if not self.passed:
            return f'"{self.model}" was not checked, as no check could run.'
        count, others = len(self.checks(PASSED) + self.checks(ADVICE)), self.checks(NOT_RUN)
        not_run = f" Not run: {', '.join(others)}." if others else ""
        return f'No fault in "{self.model}", in {count} check(s).{not_run}'

    def text(self) -> str:
        table = [
            f"{row.check:<11}{row.status.replace(FAILED, 'FAILED'):<9}{row.summary}".rstrip()
            for row in self.rows
        ]
        findings = [_paragraph(row.check, each) for row in self.rows for each in row.findings]
        advice = [f"Advice: {row.advice}." for row in self.rows if row.advice]
        parts = [[*self.remarks, *table], *findings, [*advice, self.verdict()]]
        return "\n\n".join(map("\n".join, parts))

    def to_json(self) -> str:
        """One line, since the report of another model may follow."""
        checks = {
            row.check: {
                "status": row.status,
                "summary": row.summary,
                "advice": row.advice or None,
                "findings": list(map(_json_object, row.findings)),
            }
            for row in self.rows
        }
        document = {
            "format": _FORMAT,
            "model": self.model,
            "passed": self.passed,
            "checks": checks,
            "remarks": self.remarks,
            "verdict": self.verdict(),
        }
        return json.dumps(document)


def _paragraph(check: str, saved: Saved) -> list[str]:
    finding = saved.finding
    heading = check if finding.is_fault else f"{check} (advice)"
    return [
        f"{heading}: {f'{finding.line}: ' if finding.line else ''}{finding.problem}",
        *(f"  {line}" for line in finding.details[:_MOST_DETAILS]),
        *(f"  It wrote: {line}" for line in finding.log),
        f"  Likely cause: {finding.explanation}.",
        f"  To see it again: {saved.command}",
    ]


def _json_object(saved: Saved) -> dict[str, object]:
    finding = saved.finding
    return {
        "fault": finding.is_fault,
        "problem": finding.problem,
        "events": [case.name for case in finding.cases],
        "outputs": finding.outputs,
        "line": finding.line,
        "details": finding.details,
        "log": finding.log,
        "cause": finding.explanation,
        "saved": str(saved.path),
        "command": saved.command,
    }

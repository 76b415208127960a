"""What ASan and UBSan report, and on a GPU compute-sanitizer."""

import contextlib
import itertools
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from . import crash_logs, crashes, joining, sanitized
from .cases import Case
from .findings import Finding, NotRunError, Outcome
from .runs import CrashError, Launcher
from .subject import Subject

_SECONDS = 10
"""For each kind of case."""
_SLOWDOWN = 10
_MOST_CRASHES = 3
_LARGE_CASES = 3
_BATCHES = 3
# The first is for CUDA. A request for more memory than there is should throw, as it does without.
_ASAN = "protect_shadow_gap=0:allocator_may_return_null=1:handle_abort=1:handle_sigill=1"
_OUT_OF_MEMORY = re.compile("out of memory|allocation.size|takes over")
_LEAKED = re.compile(r"SUMMARY: AddressSanitizer: (\d+) byte\(s\) leaked")
_CAUSE = "a fault {}, which an ordinary build turns into a wrong answer or a later crash"
_SLOW_STACKS = "fast_unwind_on_malloc=0"


def check(subject: Subject) -> Outcome:
    launcher, settings = subject.launcher, subject.settings
    project = sanitized.project_for(launcher.project, subject.backend, settings.setup.build)
    (backend,) = (each for each in project.backends() if each.name == subject.backend.name)
    options = {"ASAN_OPTIONS": _ASAN, "UBSAN_OPTIONS": "print_stacktrace=1"}
    slow = replace(launcher, timeout=launcher.timeout * _SLOWDOWN, reports_crashes=False)
    host = replace(
        slow,
        project=project,
        command=[str(backend.program), *launcher.command[1:]],
        environment={key: f"{ours}:{os.environ.get(key, '')}" for key, ours in options.items()},
    )
    # The sanitizers may say more of an input that crashes the ordinary build.
    crashing = [crash.history[-1] for crash in subject.crashes if not crash.is_hang]
    kinds = subject.cases, subject.edges, subject.large[:_LARGE_CASES], crashing
    met, count = _crashes(subject, host, kinds)
    summary = f"{count:,} of {sum(map(len, kinds)):,} ran under ASan and UBSan"
    findings, ordinary = _findings(subject, met)
    try:
        findings = findings or list(_leaks(subject, host))
    except CrashError as crash:
        findings, others = _findings(subject, [crash])
        ordinary += others
    with launcher.start() as run:
        facts = run.greeting
    tool = shutil.which("compute-sanitizer")
    if facts["cuda"] and facts["gpu"] and tool:
        device = replace(slow, command=[tool, "--report-api-errors=no", *launcher.command])
        met, count = _crashes(subject, device, kinds)
        more, others = _findings(subject, met)
        findings, ordinary = findings + more, ordinary + others
        summary += f", {count:,} under compute-sanitizer"
    elif facts["cuda"]:
        why = "it is not on PATH" if facts["gpu"] else "there is no GPU"
        summary += f"; compute-sanitizer was skipped, as {why}"
    if unexpected := [crash for crash in ordinary if not set(crash.history[-1:]) & set(crashing)]:
        if not findings:
            raise unexpected[0]
        subject.crashes_in_checks += unexpected
    return Outcome(summary, findings)


def _findings(
    subject: Subject, met: Sequence[CrashError]
) -> tuple[list[Finding], list[CrashError]]:
    """With the crashes that the ordinary build has too, and of which a sanitizer says no more."""
    own, ordinary = [], []
    for crash in met:
        plain = crashes.crash_on(subject.launcher, crash.history)
        if plain and (plain.what == crash.what or not crash_logs.names_a_fault(crash.log)):
            ordinary.append(plain)
        else:
            own.append(crash)
    by_place = {each.line or each.problem: each for _, each in crashes.findings(subject, own)}
    return [
        replace(each, cause=_CAUSE.format("at that line" if each.line else "in the code"))
        for each in by_place.values()
    ], ordinary


def _crashes(
    subject: Subject, launcher: Launcher, kinds: Sequence[Sequence[Case]]
) -> tuple[list[CrashError], int]:
    """With how many cases ran to their end."""
    met: list[CrashError] = []
    count, is_batched = 0, subject.signature.max_batch_size > 1
    batches = list(itertools.islice(joining.batches(subject), _BATCHES)) if is_batched else []
    for kind in kinds:
        left, deadline = list(kind), time.monotonic() + _SECONDS
        while left and time.monotonic() < deadline and len(met) < _MOST_CRASHES:
            try:
                with launcher.start() as run:
                    while left and time.monotonic() < deadline:
                        run.answers(left.pop(0))
                        count += 1
                    while batches:
                        run.side_by_side(batches.pop(), batched=True)
                    if crash_logs.cause(run.finish())[0]:
                        raise run.crash("")
            except CrashError as crash:
                if not crash.history:
                    _require_a_cause(crash)
                    return [crash], count
                # Where the ordinary build throws or is quick, these are the sanitizer's own limits.
                if not (crash.is_hang or _OUT_OF_MEMORY.search(crash.what)):
                    met.append(crash)
    return met, count


def _require_a_cause(crash: CrashError) -> None:
    """A crash at the start that names none may come of the sanitizer itself."""
    if not crash_logs.cause(crash.log)[0]:
        said = " ".join(crash.log.splitlines()[-1:])
        raise NotRunError(f"under the sanitizer, the pipeline {crash.what} as it starts: {said}")


def _leaks(subject: Subject, launcher: Launcher) -> Iterator[Finding]:
    """What is lost only once, as at start-up, does no harm."""
    cases = [subject.base, *subject.edges[:_BATCHES]] if subject.base in subject.answers else []

    def leaked(rounds: int, launcher: Launcher = launcher) -> tuple[int, str | None]:
        """In bytes, with the line that allocated them."""
        with launcher.start() as run:
            for case in cases * rounds:
                run.answers(case)
            log = run.finish()
        line = crash_logs.users_line(log.partition("LeakSanitizer")[2], launcher.project)
        return sum(map(int, _LEAKED.findall(log))), line

    once, _ = leaked(1)
    more, line = leaked(5) if once else (0, None)
    if more <= once:
        return
    if not line:  # the fast stacks end in a library that has no frame pointers
        options = {"ASAN_OPTIONS": f"{launcher.environment['ASAN_OPTIONS']}:{_SLOW_STACKS}"}
        with contextlib.suppress(CrashError):  # it may be too slow
            _, line = leaked(5, replace(launcher, environment={**launcher.environment, **options}))
    problem = f"the pipeline leaks {(more - once) // 4:,} bytes in {len(cases)} event(s)"
    what = "what is allocated at that line" if line else "something that each event allocates"
    yield Finding(problem, f"{what} is never freed", cases, line=line)

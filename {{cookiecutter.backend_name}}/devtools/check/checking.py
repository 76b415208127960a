"""Runs the checks on one model."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from ..client.events import Event
from ..config.file import ConfigFile
from ..config.model_folder import check_config_name
from ..config.parameters import is_true
from ..errors import DevError, say
from ..formats.data_set import DataSet
from ..formats.selection import RANDOM_STEPS, Selection
from ..project.pipeline_process import model_arguments
from ..tensors import Signature
from . import crashes, edges, growth, instances, joining, memory, order, repeats, saving
from .answers import first_error, is_refused, outputs_in
from .callees import Callees
from .cases import Case, another, gather, most_open_axes
from .findings import Finding, NoNeedError, NotRunError, Outcome
from .report import ADVICE, FAILED, NO_NEED, NOT_RUN, PASSED, SKIPPED, Report, Row, Saved
from .runs import CrashError, Launcher
from .settings import CHECKS, Settings
from .subject import Subject

Events = Selection | Callable[[Signature], Iterable[Event]]
_MODULES = (repeats, order, instances, joining, edges, memory, growth)
_RANDOM_EVENTS = 32
_MOST_EVENTS = 200
# Sizes rise and fall, since what a long event leaves in a buffer shows in a short one.
_EXTENTS = (4, 33, 2, 9, 130, 3, 16, 1, 64, 7, 4, 250, 33)
_MOST_RANDOM_VALUES = 4096
# An extreme input may ask for an output that this machine cannot hold.
_DEFAULT_PARAMETERS = {"max_output_bytes": str(256 << 20)}
_NO_GPU = re.compile("has no GPU|needs a GPU|CUDA driver|no CUDA-capable")
_LOG_LINES = 15
_STOPPED = "stopped by a crash, which is reported below"


def check_model(settings: Settings, events: Events) -> Report:
    """The project must be built."""
    project, report = settings.setup.project, Report(settings.model)
    if settings.model not in (ours := project.models()):  # an ensemble, say
        raise DevError(
            f'"{settings.model}" is not a model that runs a pipeline of this project; name one '
            f"with -m: {', '.join(ours)}"
        )
    if settings.config_name is not None:
        check_config_name(settings.config_name, [project.model(settings.model).path])
    config = project.own_config(settings.model, settings.config_name)
    callees = Callees(replace(settings.setup, build=False), settings.model)
    try:
        with contextlib.closing(callees):
            subject = _subject(
                settings, config, _launcher(settings, config, callees), events, report
            )
            report.rows = _rows(subject) if subject else []
    except CrashError as crash:  # the checks take any other for a finding
        if not _NO_GPU.search(crash.log):
            said = "\n".join(crash.log.splitlines()[-_LOG_LINES:])
            raise DevError(f"as it starts, the pipeline {crash.what}:\n{said}") from None
    if not report.rows:
        report.rows = [Row(name, NOT_RUN, "the pipeline needs a GPU") for name in CHECKS]
        report.lacks_gpu = True
    return report


def _subject(
    settings: Settings, config: ConfigFile, launcher: Launcher, events: Events, report: Report
) -> Subject | None:
    """Sends each event once, and remarks on what came. None if they all fail for want of a GPU."""
    with launcher.start() as run:
        signature, has_gpu = run.signature, run.greeting["gpu"]
    dim_names = launcher.project.dim_names(settings.model)
    signature = replace(signature, dim_names=lambda: dim_names)
    cases = _cases(events, signature, settings, report)
    subject = Subject(settings, config, launcher, signature, cases)
    if not subject.answered and isinstance(events, Selection) and events.is_random:
        # A pipeline that refuses random values may take, say, zeros in their place.
        taken = [c for c in subject.edges if c.size and not is_refused(subject.answers[c])]
        if taken and not subject.crashes:
            report.remarks.append(f"It refuses them all, so {len(taken)} variant(s) are added.")
            subject = Subject(settings, config, launcher, signature, [*cases, *taken])
    errors = [error for c in subject.cases if (error := first_error(subject.answers[c]))]
    if not (subject.answered or has_gpu) and any(map(_NO_GPU.search, errors)):
        return None
    report.has_answers = bool(subject.answered)
    report.remarks += _what_was_not_reached(subject, errors)
    return subject


def _rows(subject: Subject) -> list[Row]:
    rows = {name: _row(subject, name) for name in CHECKS}
    found = list(crashes.findings(subject, [*subject.crashes, *subject.crashes_in_checks]))
    for name, row in rows.items():
        if own := [finding for check, finding in found if check == name]:
            has_ended = name == "edges" and row.status == PASSED
            summary = row.summary if has_ended else "a crash or a hang"
            rows[name] = Row(
                name, FAILED, summary, "", [*_saved(subject, name, own), *row.findings]
            )
        elif row.status == PASSED and (
            subject.has_given_up if name == "edges" else subject.has_unsent_events
        ):
            rows[name] = Row(name, NOT_RUN, _STOPPED)
    if any(row.status == FAILED for row in rows.values()):  # then nothing is safe yet
        return [row if row.findings else replace(row, advice="") for row in rows.values()]
    return list(rows.values())


def _launcher(settings: Settings, config: ConfigFile, callees: Callees) -> Launcher:
    project = settings.setup.project
    parameters = {**_DEFAULT_PARAMETERS, **config.parameters(), **settings.setup.parameters}
    words = [str(project.program_for(config)), *model_arguments(config)]
    words += [f"--param={k}={v}" for k, v in parameters.items() if v != config.parameters().get(k)]
    reports = is_true(parameters.get("report_crashes", "true"))
    return Launcher(project, words, callees, settings.timeout, reports)


def _cases(events: Events, signature: Signature, settings: Settings, report: Report) -> list[Case]:
    kind, total = "", 0
    if not isinstance(events, Selection):
        chosen = events(signature)
    else:
        if events.is_random:
            most = round(_MOST_RANDOM_VALUES ** (1 / max(most_open_axes(signature), 1)))
            count = _RANDOM_EVENTS * (RANDOM_STEPS // 2 if signature.keeps_state else 1)
            extents = [min(extent, most) for extent in _EXTENTS]
            events, kind = replace(events, limit=events.limit or count, extents=extents), "random "
        data_set = DataSet(events, signature)
        total = data_set.count
        chosen = itertools.islice(data_set, None if events.limit or events.names else _MOST_EVENTS)
    cases = gather(chosen, signature, settings.parameters)
    count = sum(len(case.events) for case in cases)
    remark = f'"{settings.model}", on {count:,} {kind}event(s)'
    if signature.keeps_state:
        remark += f" in {len(cases):,} sequence(s)"
        if count == len(cases):
            remark += ". None has a second step; give --sequence-column or --one-sequence"
    if count < total:
        remark += f". The other {total - count:,} are not checked; --limit chooses how many are"
    report.remarks.append(f"{remark}.")
    return cases if len(cases) > 1 else [*cases, another(cases[0], signature)]


def _what_was_not_reached(subject: Subject, errors: Sequence[str]) -> Iterator[str]:
    """Events that are refused, or that give nothing, leave most of the code unchecked."""
    if errors:
        yield f"{len(errors):,} got an error, such as: {errors[0]:.300}"
    filled = {name for name, array in outputs_in(subject.answers.values()) if array.size}
    if subject.answered and (empty := [n for n in subject.signature.outputs if n not in filled]):
        yield f"No event got values for {', '.join(empty)}; others would reach more of the code."


def _row(subject: Subject, name: str) -> Row:
    if not subject.settings.runs(name):
        return Row(name, SKIPPED)
    say(f"Checking {name}")
    try:
        return _row_of(subject, name, _MODULES[CHECKS.index(name)].check(subject))
    except NotRunError as error:
        return Row(name, NOT_RUN, str(error))
    except NoNeedError as error:
        return Row(name, NO_NEED, str(error))
    except CrashError as crash:
        subject.crashes_in_checks.append(crash)
        return Row(name, NOT_RUN, _STOPPED)


def _row_of(subject: Subject, name: str, outcome: Outcome) -> Row:
    saved = _saved(subject, name, outcome.findings)
    is_fault = any(finding.is_fault for finding in outcome.findings)
    status = FAILED if is_fault else ADVICE if saved else PASSED
    return Row(name, status, outcome.summary, outcome.advice, saved)


def _saved(subject: Subject, name: str, findings: Sequence[Finding]) -> list[Saved]:
    settings, saved = subject.settings, []
    folder = settings.setup.project.build_dir / "check" / settings.model
    for finding in findings:
        path = saving.save(finding.cases, subject.signature, folder, name)
        parameters = {**settings.parameters, **finding.cases[-1].events[-1].parameters}
        count = sum(len(case.events) for case in finding.cases)
        limit = f" --limit {count}" * (count > _MOST_EVENTS)
        saved.append(Saved(finding, path, settings.command(name, path, parameters) + limit))
    return saved

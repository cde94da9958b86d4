"""`vbisect upgrade`: every dependency as far forward as the tests allow."""

import dataclasses
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from vbisect.bisection.known_failures import set_up_hint
from vbisect.blame.lock_sides import pythons_for
from vbisect.commands.blame_sides import baseline_of_good_side, release_search
from vbisect.commands.first_run import settled
from vbisect.commands.project import ProjectOptions, ProjectReader, SetUp, on_python
from vbisect.commands.question import Question
from vbisect.commands.results import UpgradeResult
from vbisect.commands.session import Session
from vbisect.commands.upgrade.cap_review import with_caps_edited, with_caps_reviewed
from vbisect.commands.upgrade.from_lock import FromLock
from vbisect.commands.upgrade.from_requirements import FromRequirements
from vbisect.commands.upgrade.start import Span, Start
from vbisect.commands.upgrade.writing import write_all
from vbisect.errors import InputError
from vbisect.execution.probe import Probe
from vbisect.formats.locks.graph import Entry, Lock
from vbisect.formats.locks.pip import python_named_in
from vbisect.formats.pin_file import PinFile
from vbisect.formats.pinned_files import read_pinned_files
from vbisect.formats.text import decode, did_you_mean, shown_path
from vbisect.judges.warnings import foreign_import_warning
from vbisect.model.environment import Environment
from vbisect.model.findings import FileReview
from vbisect.model.interpreter import Interpreter
from vbisect.model.requirement import exact_version
from vbisect.upgrade.holding import Advance, advance
from vbisect.upgrade.previews import with_prereleases
from vbisect.upgrade.rows import rows_of, with_previews

# The upgrade runs first, and may hang. A suite that needs longer than this gets its limit from a run of the start.
_FIRST_LIMIT_SECONDS = 900


@dataclass(frozen=True)
class UpgradeOptions:
    """What the user asks of `upgrade`."""

    project: ProjectOptions
    lock: Path | None
    names: tuple[str, ...]  # the packages to move; if there are none, all
    write: bool
    check: bool
    previews: bool  # whether pre-releases are tried too
    capped_files: Sequence[PinFile] | None  # the files whose caps are reviewed, if any are


def upgrade(question: Question, session: Session, options: UpgradeOptions) -> Iterator[UpgradeResult]:
    """Yield the result as it grows. Files are written only when all is known."""
    session.runner.listener.phase("Reading the project")
    question = dataclasses.replace(question, repro=replace(question.repro, keep_going=True))
    reader, set_up, start = _set_up(question, session, options)
    originals = {path: path.read_bytes() for path in _files_of(options, set_up)}
    _require_known(options.names, start.span(set_up).start)

    set_up, moved = _first_runs(session, reader, set_up, start, needs_every_test=options.write or options.check)
    span = start.span(set_up)
    using = set_up.described([span.start.python])
    result = UpgradeResult(moved.probe.repro, span.start.python, start.name, span.notes, using)
    if not (moved.reached or moved.inconclusive):
        moved = yield from _advancing(result, session, set_up, moved.probe, span)
    result = _with_advance(result, moved, span, options.names)
    yield result
    if result.inconclusive:
        return

    if options.capped_files is not None:
        files = options.capped_files
        effort = question.line_effort
        for reviewed in with_caps_reviewed(result, session, moved.probe, files, span.wanted, options.names, effort):
            yield reviewed
        yield with_caps_edited(reviewed, session, files, write=options.write)
        return
    if options.write:
        result = _written(result, set_up, start, span, moved, options.names, originals)
        yield result
    if options.previews and not result.inconclusive:
        yield from _with_previews(result, session, set_up, moved, span, options.names)


def _set_up(question: Question, session: Session, options: UpgradeOptions) -> tuple[ProjectReader, SetUp, Start]:
    """Return the project's reader, its set-up on a Python that suits the present versions, and the start."""
    from_lock = None
    if options.lock:
        may_run_tool = not (question.repro.sandbox or session.catalog.indexes.offline)
        from_lock = FromLock(session, options.lock, options.names, may_run_tool=may_run_tool)
        lock = from_lock.lock
    else:
        lock = _lock_of_pins(options.project.files)
    python = _python_for(question, session, lock)
    reader = ProjectReader(session, options.project, question.matrix.needs, python)
    set_up = reader.set_up(on_python(question, python))
    set_up.require_command()
    if set_up.has_choices:
        session.runner.listener.announce(f"using {set_up.described([python])}")
    return reader, set_up, from_lock or FromRequirements(session, set_up.files, python, options.names)


def _lock_of_pins(paths: Sequence[str]) -> Lock:
    """Return a lock with the pins of some requirements files, and with the Python that they were compiled for."""
    entries = []
    python = ""
    for file in read_pinned_files(map(Path, paths)):
        entries += [Entry(pin.name, exact_version(pin) or "", marker=str(pin.marker or "")) for pin in file.pins]
        python = python or python_named_in(decode(file.name, file.content).content)
    return Lock("", tuple(entries), python)


def _python_for(question: Question, session: Session, lock: Lock) -> Interpreter:
    """Return the user's Python, or else one on which the present versions install."""
    python, _ = pythons_for(session.packages, session.pythons, question.matrix, [lock, lock], [])
    return python


def _files_of(options: UpgradeOptions, set_up: SetUp) -> list[Path]:
    """Return the files that `--write` may change."""
    if options.lock:
        return [options.lock]
    return [file.path for file in read_pinned_files(map(Path, set_up.files))]


def _require_known(names: Sequence[str], start: Environment) -> None:
    """Raise InputError if the user has named a package that the tests do not install from an index."""
    for name in names:
        if name not in start.from_index:
            hint = did_you_mean(name, start.from_index) or "--group and --extra install more"
            raise InputError(f"`{name}` is no file, and no package that the tests install", hint)


def _probe_for(session: Session, set_up: SetUp, span: Span) -> Probe:
    """Return the probe for an upgrade. Under test is all that moves, and all that is built here."""
    subjects = {*span.start.differences(span.target), *(wheel.name for wheel in span.target.wheels)}
    probe = set_up.question.probe(sorted(subjects), session.runner, session.packages)
    if probe.repro.may_run_tests:
        probe.anticipate(span.start)
    return probe


def _first_runs(
    session: Session, reader: ProjectReader, set_up: SetUp, start: Start, *, needs_every_test: bool
) -> tuple[SetUp, Advance]:
    """Run the target, and the start too unless that passes. Return the whole set-up, and what those runs have shown."""
    question = set_up.question
    span = start.span(set_up)
    if not question.matrix.compare:
        session.runner.listener.phase("Running the tests with the newest releases")
        first = set_up
        if question.repro.may_run_tests and "timeout" not in question.matrix.places:
            first = set_up.with_repro(replace(question.repro, timeout=_FIRST_LIMIT_SECONDS))
        probe = _probe_for(session, first, span)
        newest = probe.confirm(span.target)
        if newest.outcome.passed:
            return first, Advance(probe, newest, inconclusive=foreign_import_warning([newest]))

    def present(set_up: SetUp) -> tuple[Environment, Probe]:
        """Return the start under a set-up, and the probe for it."""
        span = start.span(set_up)
        return span.start, _probe_for(session, set_up, span)

    set_up, _ = settled(session, reader, set_up, present)
    environment, probe = present(set_up)
    baseline = baseline_of_good_side(probe, set_up.question.matrix, environment)
    fault = baseline.missing_dependency
    if needs_every_test:
        fault = fault or baseline.never_ran
    if fault:
        return set_up, Advance(probe, inconclusive=f"before any upgrade, {fault}; {set_up_hint(probe.repro)}")
    now = baseline.probe.observe(environment)
    if not now.outcome.passed:
        why = f"it does not pass before any upgrade: {now.message or now.reason}; `vbisect blame` looks for the cause"
        return set_up, Advance(probe, inconclusive=why)
    return set_up, Advance(baseline.probe)


def _advancing(
    result: UpgradeResult, session: Session, set_up: SetUp, probe: Probe, span: Span
) -> Generator[UpgradeResult, None, Advance]:
    """Yield the result with the culprits so far, and return how far the upgrade gets."""
    yield result
    releases = release_search(session, set_up.question, set_up.lock_needs, probe)
    for moved in advance(probe, span.start, span.target, span.wanted, releases):
        yield dataclasses.replace(result, culprits=result.culprits + moved.culprits)
    return moved


def _with_advance(result: UpgradeResult, moved: Advance, span: Span, names: Sequence[str]) -> UpgradeResult:
    """Return the result with what an upgrade has reached, and with its table."""
    result = dataclasses.replace(
        result,
        repro=moved.probe.repro,
        reached=moved.reached,
        culprits=moved.culprits,
        stops=moved.stops,
        inconclusive=moved.inconclusive,
    )
    if not (moved.reached and moved.reached.environment):
        return result
    rows = rows_of(moved.probe, span.start, span.target, moved.reached.environment, moved.culprits, span.wanted, names)
    return dataclasses.replace(result, rows=rows)


def _written(
    result: UpgradeResult,
    set_up: SetUp,
    start: Start,
    span: Span,
    moved: Advance,
    names: Sequence[str],
    originals: dict[Path, bytes],
) -> UpgradeResult:
    """Write the upgrade once what the new files install has passed as a whole, and return the result."""
    assert moved.reached and moved.reached.environment
    draft = start.draft(set_up, span, moved.probe, moved.reached.environment)
    if draft.refusal:
        if all(row.before == row.after for row in result.rows):
            return result
        return dataclasses.replace(result, inconclusive=f"nothing is written: {draft.refusal}")
    written = moved.probe.confirm(draft.environment)
    if not written.outcome.passed:
        others = ", ".join(draft.environment.differences(moved.reached.environment))
        why = f"nothing is written: the new {start.name} has other versions of {others}, and does not pass"
        return dataclasses.replace(result, inconclusive=f"{why}: {written.message or written.reason}")
    contents = {path: content for path, content in draft.contents.items() if content != originals[path]}
    write_all(contents, originals)
    result = _with_advance(result, dataclasses.replace(moved, reached=written), span, names)
    files = tuple(FileReview(Path(shown_path(path)).as_posix(), None, written=True) for path in contents)
    return dataclasses.replace(result, files=files, notes=(*result.notes, *draft.notes))


def _with_previews(
    result: UpgradeResult, session: Session, set_up: SetUp, moved: Advance, span: Span, names: Sequence[str]
) -> Iterator[UpgradeResult]:
    """Yield the result with what the coming releases would break. A package that stays back is not among them."""
    assert moved.reached and moved.reached.environment
    reached = moved.reached.environment
    free = reached.from_index.keys() - {culprit.name for culprit in moved.culprits} - set(span.start.added)
    if names:
        free &= set(names)
    session.runner.listener.phase("Looking for pre-releases")
    ahead, notes = with_prereleases(moved.probe, reached, span.wanted, free)
    if not ahead.differences(reached):
        yield dataclasses.replace(result, notes=(*result.notes, *notes, "there is no newer pre-release to try"))
        return
    result = dataclasses.replace(result, notes=(*result.notes, *notes))
    beyond = yield from _advancing(result, session, set_up, moved.probe, Span(reached, ahead, span.wanted))
    culprits = result.culprits + beyond.culprits
    rows = with_previews(result.rows, reached, ahead)
    yield dataclasses.replace(
        result, rows=rows, culprits=culprits, stops=result.stops + beyond.stops, inconclusive=beyond.inconclusive
    )

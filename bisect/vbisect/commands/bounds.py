"""`vbisect bounds`: whether the lower bounds of a project's dependencies are true."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from packaging.version import Version

from vbisect.bisection.known_failures import find_baseline, set_up_hint
from vbisect.commands.first_run import settled
from vbisect.commands.project import ProjectOptions, ProjectReader, SetUp
from vbisect.commands.project_files import PinTargets, pin_in_project
from vbisect.commands.question import Question
from vbisect.commands.results import BoundsResult
from vbisect.commands.session import Session
from vbisect.errors import Inconclusive, InputError
from vbisect.execution.probe import Probe
from vbisect.formats.pin_file import PinFile
from vbisect.judges.observation import Observation
from vbisect.judges.warnings import foreign_import_warning
from vbisect.model.environment import Environment, Hole
from vbisect.model.findings import Bound
from vbisect.model.interpreter import Interpreter
from vbisect.model.request import Request
from vbisect.model.requirement import in_force, parsed
from vbisect.pins.allowed_versions import Scope
from vbisect.pins.edits import Refusal, brief
from vbisect.pins.floors import AllFloors, Floors, merged_by_name
from vbisect.suites.wheel_metadata import dependencies_of_wheel


@dataclass(frozen=True)
class BoundsOptions:
    """What the user asks of `bounds`."""

    project: ProjectOptions
    direct: Sequence[str]  # the dependencies that a file lists
    is_in_wheel: bool  # the project's wheel has further ones
    file: PinFile | None
    check: bool
    write: bool


def bounds(question: Question, session: Session, options: BoundsOptions) -> Iterator[BoundsResult]:
    """Yield the result each time that a dependency's row is added, Python by Python. The last has the file's edit."""
    matrix = dataclasses.replace(question.matrix, compare=None)
    repro = replace(question.repro, keep_going=True, compare=None)
    notes = list(matrix.needs.notes)
    labels = matrix.python or (session.pythons.oldest(matrix).short_version,)
    matrices = [dataclasses.replace(matrix, python=(label,), python_is_axis=False) for label in labels]
    pythons = [session.pythons.only(one, notes) for one in matrices]

    so_far = BoundsResult(repro, Observation(), tuple(notes), pythons=tuple(pythons))
    for one, python in zip(matrices, pythons):
        earlier = so_far
        on_one = dataclasses.replace(question, matrix=one, repro=repro)
        for result in _on_one_python(on_one, session, options, python, pythons):
            so_far = _joined(earlier, result, python)
            yield so_far
    if options.file and not so_far.inconclusive:
        yield _with_edit(so_far, options.file, session, write=options.write)


def _joined(earlier: BoundsResult, result: BoundsResult, python: Interpreter) -> BoundsResult:
    """Return the result of one Python after those of the earlier ones. With several, each row names its own."""
    rows = result.rows
    inconclusive = result.inconclusive
    if len(earlier.pythons) > 1:
        rows = tuple(replace(row, python=python.short_version) for row in rows)
        if inconclusive and python.short_version not in inconclusive:
            inconclusive = f"on Python {python.short_version}, {inconclusive}"
    return dataclasses.replace(
        result,
        notes=(*earlier.notes, *result.notes),
        set_aside=earlier.set_aside | result.set_aside,
        rows=(*earlier.rows, *rows),
        inconclusive=earlier.inconclusive or inconclusive,
        pythons=earlier.pythons,
    )


def _on_one_python(
    question: Question, session: Session, options: BoundsOptions, python: Interpreter, pythons: Sequence[Interpreter]
) -> Iterator[BoundsResult]:
    """Yield the result on one of the Pythons, each time that a row is added."""
    reader = ProjectReader(session, options.project, question.matrix.needs, python)
    set_up = reader.set_up(question)
    set_up.require_command()
    wheels = session.sources.wheels(question.matrix.needs.sources, python)
    direct = list(options.direct)
    if options.is_in_wheel and reader.wheel:
        direct += dependencies_of_wheel(reader.wheel, python, options.project.choice.extras)
    built = {wheel.name for wheel in wheels}
    from_index = [text for text in direct if "://" not in text and parsed(text).name not in built]
    needs = merged_by_name(in_force(from_index, python))
    if not direct:
        raise InputError("there are no dependencies to check", "the project's wheel requires nothing")

    def request_of(set_up: SetUp) -> Request:
        """Return the request for the project and its test dependencies today."""
        all_needs = set_up.question.matrix.needs
        return Request.of(
            python, all_needs, set_up.question.repro.tools, session.sources.wheels(all_needs.sources, python)
        )

    def newest(set_up: SetUp) -> tuple[Environment, Probe]:
        """Return what that request resolves to, and the probe for it."""
        today = session.packages.resolve(request_of(set_up))
        if isinstance(today, Hole):
            message = f"it cannot be installed on Python {python.short_version}: {today.reason}"
            raise Inconclusive(message, "choose another with --python")
        subjects = [*needs, *(wheel.name for wheel in today.wheels)]
        return today, set_up.question.probe(subjects, session.runner, session.packages)

    set_up, _ = settled(session, reader, set_up, newest)
    today, probe = newest(set_up)
    probe, result = _try_newest(probe, today, needs_every_test=options.check or options.write)
    if set_up.has_choices:
        result = dataclasses.replace(result, using=set_up.described(pythons))
    if result.inconclusive:
        yield result
        return

    request = request_of(set_up)
    tool_names = {parsed(text).name for text in request.requirements} - needs.keys()
    users_request = Request(python, tuple(from_index), wheels=wheels)
    floors = Floors(probe, request, users_request, result.newest, _versions(today, tool_names), _versions(today, needs))
    for done, need in enumerate(needs.values()):
        yield result
        probe.listener.phase(f"Trying the floor of {need.name}: {len(needs) - done} dependencies left")
        result = dataclasses.replace(result, rows=(*result.rows, floors.of(need)))
    yield result

    probe.listener.phase("Trying all floors together")
    yield _with_all_floors(result, floors.together(result.rows), python, check=options.check)


def _try_newest(probe: Probe, today: Environment, *, needs_every_test: bool) -> tuple[Probe, BoundsResult]:
    """Return a probe that sets aside the tests that fail today, and a result with today's run and no rows yet."""
    probe.listener.phase("Trying the newest releases")
    baseline = find_baseline(probe, today)
    probe = baseline.probe
    set_up_fault = baseline.missing_dependency
    if not set_up_fault and needs_every_test:
        set_up_fault = baseline.never_ran
    if set_up_fault:
        inconclusive = f"{set_up_fault}; {set_up_hint(probe.repro)}"
        return probe, BoundsResult(probe.repro, baseline.first, (), inconclusive=inconclusive)
    newest = probe.confirm(today)
    set_aside = frozenset(probe.repro.excused)
    return probe, BoundsResult(probe.repro, newest, (), set_aside, inconclusive=_why_inconclusive(newest))


def _why_inconclusive(newest: Observation) -> str:
    """Return why the newest releases are nothing to compare with, or an empty string."""
    if newest.outcome.kind == "timeout":
        return f"with the newest releases it was {newest.outcome.signature}; if it is only slow, raise --timeout"
    if not newest.outcome.passed:
        failure = newest.message or newest.reason
        return f"it does not pass with the newest releases: {failure}; `vbisect blame` finds why"
    return foreign_import_warning([newest])


def _versions(environment: Environment, names: Collection[str]) -> dict[str, str]:
    """Return the versions of those of the named packages that the environment has from an index."""
    return {name: version for name, version in environment.from_index.items() if name in names}


def _with_all_floors(result: BoundsResult, together: AllFloors, python: Interpreter, *, check: bool) -> BoundsResult:
    """Return the result with its final rows. With `check`, it is inconclusive while a declared floor is untested."""
    observation = together.observation
    subject = f"on Python {python.short_version}, all the lowest releases together"
    inconclusive = ""
    if observation.outcome.passed:
        note = f"{subject} pass"
    elif observation.outcome.failed:
        note = f"{subject} fail: {observation.message}"
        inconclusive = note
    else:
        note = f"{subject} cannot be tried: {observation.reason}"
    untested = [row for row in together.rows if row.declared and row.holds is None]
    if check and untested and not inconclusive:
        inconclusive = f"the floor of {untested[0].name} is untested"
    notes = (*result.notes, *_notes_on_floors_not_run(together.rows, python), note)
    return dataclasses.replace(result, rows=together.rows, notes=notes, inconclusive=inconclusive)


def _notes_on_floors_not_run(rows: Sequence[Bound], python: Interpreter) -> Iterator[str]:
    """Yield a note for each floor that holds only in that a later release passes."""
    for row in rows:
        if row.holds and row.lowest and Version(row.lowest) > Version(row.declared):
            yield (
                f"{row.name} {row.declared} itself did not run: {row.lowest} is the first release that installs here on"
                f" Python {python.short_version}; an older --python, or --build {row.name}, may reach lower"
            )


def _with_edit(result: BoundsResult, file: PinFile, session: Session, *, write: bool) -> BoundsResult:
    """Return the result with the edit that raises the false floors, which is also saved if `write`.

    A floor that is false on several Pythons goes up to the highest release that any of them needs.
    """
    false_rows = [row for row in result.rows if row.holds is False and row.lowest]
    highest = {row.name: row for row in sorted(false_rows, key=lambda row: Version(row.lowest or ""))}
    if not highest:
        return result
    reasons = {}
    for row in highest.values():
        reasons[f"{row.name}>={Version(row.lowest or '').public}"] = f"avoids {brief(row.signature)}"
    failing = {row.name: row.declared for row in highest.values()}
    scope = Scope(result.pythons)
    edits = pin_in_project(
        session, PinTargets(file), scope, reasons, failing, write=write, is_confined=result.repro.sandbox
    )
    if isinstance(edits, Refusal):
        return dataclasses.replace(result, inconclusive=edits.message)
    return dataclasses.replace(result, files=edits.reviews, notes=(*result.notes, *edits.notes))

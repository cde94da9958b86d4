"""`vbisect blame`: from an environment that works and one that does not, to the releases at fault."""

import dataclasses
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from vbisect.bisection.diagnosis import extras_in, missing_groups
from vbisect.bisection.ends import Ends, check_ends, newly_red_ends
from vbisect.bisection.known_failures import SuiteBaseline, set_up_hint
from vbisect.blame.causes import CauseAnalysis, find_causes
from vbisect.blame.reasons import reasons_of_causes
from vbisect.blame.sides import Revision, Sides, SideSpec
from vbisect.commands.blame_builds import broken_builds
from vbisect.commands.blame_sides import (
    baseline_of_good_side,
    good_side_to_run,
    probe_between,
    release_search,
    two_sides,
)
from vbisect.commands.first_run import settled
from vbisect.commands.good_side import Clues, Found, GoodSideSearch, day_of_sdist
from vbisect.commands.project import ProjectOptions, ProjectReader, SetUp, on_python
from vbisect.commands.project_files import PinTargets, pin_in_project
from vbisect.commands.question import Question
from vbisect.commands.results import BlameResult
from vbisect.commands.session import Session
from vbisect.errors import Inconclusive
from vbisect.execution.packages import Packages
from vbisect.execution.probe import Probe
from vbisect.formats.pin_file import PinFile
from vbisect.judges.observation import Observation
from vbisect.model.environment import Environment
from vbisect.pins.allowed_versions import Scope
from vbisect.pins.edits import Refusal


@dataclass(frozen=True)
class BlameOptions:
    """What the user asks of `blame`, beside the repro and the requirements."""

    good: SideSpec | Clues  # the clues, if it is to be found
    bad: SideSpec
    project: ProjectOptions
    unchosen: Mapping[str, Sequence[str]] | None  # a project's other groups and extras, by the flag that adds each
    file: PinFile | None = None  # to put the pin in
    is_only_file: bool = False  # the user has named it, so the pins of test dependencies go there too
    write: bool = False


def blame(question: Question, session: Session, options: BlameOptions) -> Iterator[BlameResult]:
    """Yield the result as it grows. A build that broke is explained in place of the repro, which could not run."""
    session.runner.listener.phase("Reading the project")
    question = dataclasses.replace(question, repro=replace(question.repro, keep_going=True))
    reader, found = _set_up(question, session, options)
    set_up = found.set_up

    session.runner.listener.phase("Resolving the two sides")
    sides = two_sides(session, set_up, found.good, found.bad)
    explained_build = yield from _blame_builds(set_up, session, sides)
    if explained_build:
        return
    if not set_up.has_command:
        if not sides.days:
            set_up.require_command()
        hint = "no tests were found here; name a script, or put a command after `--`, to test more than that"
        raise Inconclusive("it installs on both sides", hint)
    if found.runs:
        probe = probe_between(session, set_up, sides)
        ends = Ends(*found.runs, 1, (sides.good.python, sides.bad.python), found.why_none)
        result = BlameResult(
            probe.repro, ends, sides.notes, sides.names, CauseAnalysis(), SuiteBaseline(probe, ends.good)
        )
        hints = _missing_group_hints(session.packages, sides.good, ends.good, options.unchosen)
        yield dataclasses.replace(result, using=set_up.described([sides.bad.python]), notes=(*result.notes, *hints))
        return

    def good_side(set_up: SetUp) -> tuple[Environment, Probe]:
        """Return the good side under a set-up, and the probe for it."""
        sides = two_sides(session, set_up, found.good, found.bad)
        _require_a_difference(sides)
        return good_side_to_run(session, set_up, sides)

    set_up, _ = settled(session, reader, set_up, good_side)
    sides = two_sides(session, set_up, found.good, found.bad)
    using = _using(set_up, sides, found.good, was_searched=isinstance(options.good, Clues))
    for result in _blame_repro(set_up, session, options, sides):
        yield dataclasses.replace(result, using=using)


def _set_up(question: Question, session: Session, options: BlameOptions) -> tuple[ProjectReader, Found]:
    """Return the project's reader, and its set-up with the two sides: those that the user named, or that are found."""
    good = options.good
    day = None
    if isinstance(good, Clues):
        day = good.last_change or day_of_sdist(Path(), session.catalog)
        good = dataclasses.replace(good, last_change=day)
    elif isinstance(good, Revision):
        day = good.day
    elif isinstance(good, datetime):
        day = good
    python = session.pythons.only(question.matrix, [], day)
    reader = ProjectReader(session, options.project, question.matrix.needs, python)
    set_up = reader.set_up(question)
    if isinstance(good, Clues) or (set_up.has_choices and not isinstance(good, str)):
        set_up = dataclasses.replace(set_up, question=on_python(set_up.question, python))
        if set_up.has_command:
            session.runner.listener.announce(f"using {set_up.described([python])}")
    if not isinstance(good, Clues):
        return reader, Found(set_up, good, options.bad)
    set_up.require_command()
    assert not isinstance(options.bad, str | Revision)
    return reader, GoodSideSearch(session, reader, set_up, python.released).find(good, options.bad)


def _using(set_up: SetUp, sides: Sides, good: SideSpec, *, was_searched: bool) -> str:
    """Return what was chosen for the user, in a sentence or two; or nothing if they chose it all."""
    if not (was_searched or set_up.has_choices):
        return ""
    text = set_up.described([sides.bad.python])
    if not was_searched:
        return text
    if isinstance(good, datetime):
        return f"{text} It passed on {sides.names['good']}."
    return f"{text} It passed with {sides.names['good']}."


def _blame_builds(set_up: SetUp, session: Session, sides: Sides) -> Generator[BlameResult, None, bool]:
    """Yield the result for a source release that no longer builds, and return whether one was explained."""
    question = set_up.question
    question = dataclasses.replace(question, repro=replace(question.repro, keep_going=False, checkout=None))
    for build in broken_builds(question, session, sides, must_build=bool(sides.days) and not set_up.has_command):
        build_set_up = dataclasses.replace(
            set_up, question=dataclasses.replace(question, repro=build.repro, matrix=build.matrix)
        )
        for result in _search_between(build_set_up, session, build.sides):
            yield dataclasses.replace(result, is_build=True)
        if not result.ends.inconclusive:
            return True
    return False


def _blame_repro(set_up: SetUp, session: Session, options: BlameOptions, sides: Sides) -> Iterator[BlameResult]:
    """Yield the result for the user's repro as it grows. The last has the edit of the file, or why there is none."""
    hints = None
    for result in _search_between(set_up, session, sides):
        if hints is None:  # every step has the same good side
            hints = _missing_group_hints(session.packages, sides.good, result.baseline.first, options.unchosen)
        result = dataclasses.replace(result, notes=(*result.notes, *hints))
        yield result
    if result.ends.inconclusive:
        return

    if not result.analysis.causes:
        inconclusive = "the tests that failed on the bad side fail on the good side too, now and then"
        yield dataclasses.replace(result, inconclusive=inconclusive)
    elif options.write and result.baseline.never_ran:
        hint = set_up_hint(result.repro)
        inconclusive = f"nothing is written, since on the good side {result.baseline.never_ran}; {hint}"
        yield dataclasses.replace(result, inconclusive=inconclusive)
    elif options.file and any(trial.outcome == "pass" for trial in result.analysis.trials):
        targets = PinTargets(options.file, set_up.test_file)
        if options.is_only_file:
            targets = PinTargets(options.file)
        yield _with_edits(result, session, targets, write=options.write)
    elif options.write:
        yield dataclasses.replace(result, inconclusive="no pin was seen to work, so nothing is written")


def _missing_group_hints(
    packages: Packages, good: Environment, observation: Observation, unchosen: Mapping[str, Sequence[str]] | None
) -> tuple[str, ...]:
    """Return hints on the groups and extras that would supply what a failed run of the good side missed."""
    if not (observation.run and observation.run.status):
        return ()
    declared = packages.declared(good)
    local_names = {wheel.name for wheel in good.wheels}
    local_requirements: list[str] = []
    for name in sorted(local_names & declared.keys()):
        local_requirements += declared[name].requires
    extras_of_wheels = extras_in(local_requirements)
    if unchosen is None:
        return tuple(missing_groups(observation, {}))
    return tuple(missing_groups(observation, unchosen or extras_of_wheels))


def _with_edits(result: BlameResult, session: Session, targets: PinTargets, *, write: bool) -> BlameResult:
    """Return the result with the edits that add the best pins to the project, which are also saved if `write`."""
    causes = result.analysis.causes
    failing = {}
    for cause in causes:
        for culprit in cause.culprits:
            if culprit.after:
                failing[culprit.name] = culprit.after
    reasons = reasons_of_causes(result.analysis.advice[0], causes, result.repro, session.catalog.releases)
    scope = Scope([result.ends.pythons[1]], tools=result.repro.tools)
    edits = pin_in_project(session, targets, scope, reasons, failing, write=write, is_confined=result.repro.sandbox)
    if not isinstance(edits, Refusal):
        return dataclasses.replace(result, files=edits.reviews, notes=(*result.notes, *edits.notes))
    # The culprits are the answer, so a refusal is only a note unless the user asked for the edit.
    result = dataclasses.replace(result, notes=(*result.notes, edits.message))
    if write:
        return dataclasses.replace(result, inconclusive=edits.message)
    return result


def _require_a_difference(sides: Sides) -> None:
    """Raise Inconclusive if the two sides are one environment."""
    if not sides.good.differences(sides.bad) and sides.good.python == sides.bad.python:
        hint = "check the files or dates; the cause may lie elsewhere"
        raise Inconclusive("the two sides install the same packages", hint)


def _search_between(set_up: SetUp, session: Session, sides: Sides) -> Iterator[BlameResult]:
    """Yield a result once the two sides have run, and again each time that more is known of the causes."""
    question = set_up.question
    changed = sides.good.differences(sides.bad)
    notes = sides.notes
    if len(changed) > 1:
        notes = (f"{len(changed)} packages differ between the two sides", *notes)

    probe = probe_between(session, set_up, sides)
    baseline = baseline_of_good_side(probe, question.matrix, sides.good)
    probe = baseline.probe
    ends = _check_sides(baseline, sides)
    no_causes = CauseAnalysis(set_aside=frozenset(probe.repro.excused))
    result = BlameResult(probe.repro, ends, notes, sides.names, no_causes, baseline)
    yield result
    if ends.inconclusive:
        return

    needs = question.matrix.needs
    if not sides.days:
        needs = set_up.lock_needs
    for analysis in find_causes(probe.with_passes(ends.passes), ends, release_search(session, question, needs, probe)):
        yield dataclasses.replace(result, analysis=analysis)


def _check_sides(baseline: SuiteBaseline, sides: Sides) -> Ends:
    """Return how the two sides do. A suite that lacks a package on the good side leaves nothing to search."""
    if not baseline.missing_dependency:
        return newly_red_ends(baseline.probe, sides.good, sides.bad) or check_ends(
            baseline.probe, sides.good, sides.bad
        )
    pythons = (sides.good.python, sides.bad.python)
    inconclusive = f"on the good side, {baseline.missing_dependency}; {set_up_hint(baseline.probe.repro)}"
    return Ends(baseline.first, baseline.probe.observe(sides.bad), 1, pythons, inconclusive)

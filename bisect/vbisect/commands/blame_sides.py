"""From what names two sides to their environments, and to the means of searching between them."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from vbisect.bisection.known_failures import SuiteBaseline, find_baseline
from vbisect.bisection.reference import with_reference
from vbisect.blame.date_sides import name_of_day, sides_by_date
from vbisect.blame.lock_sides import sides_by_lock
from vbisect.blame.narrowing import ReleaseSearch
from vbisect.blame.revision_sides import side_at_revision
from vbisect.blame.sides import Revision, Sides, SideSpec, resolve_side
from vbisect.commands.project import SetUp
from vbisect.commands.question import Question
from vbisect.commands.session import Session
from vbisect.errors import InputError
from vbisect.execution.probe import Probe
from vbisect.model.environment import Environment
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Matrix, Needs, PackageAxis
from vbisect.model.release import Declared
from vbisect.model.request import Request
from vbisect.model.requirement import allows, in_force, parsed
from vbisect.planning.loosened_wheel import loosened
from vbisect.planning.plan import Plan


def two_sides(session: Session, set_up: SetUp, good: SideSpec, bad: SideSpec) -> Sides:
    """Return the good and the bad environment."""
    return _with_both_allowed(session, _as_named(session, set_up, good, bad))


def probe_between(session: Session, set_up: SetUp, sides: Sides) -> Probe:
    """Return the probe for two sides. Under test is all that differs between them, and all that is built here."""
    subjects = {*sides.good.differences(sides.bad), *(wheel.name for wheel in sides.bad.wheels)}
    return set_up.question.probe(sorted(subjects), session.runner, session.packages)


def good_side_to_run(session: Session, set_up: SetUp, sides: Sides) -> tuple[Environment, Probe]:
    """Return the good side and the probe, for a first run that will not have to be made again."""
    probe = probe_between(session, set_up, sides)
    if probe.repro.may_run_tests:
        probe.anticipate(sides.bad)
    return sides.good, probe


def baseline_of_good_side(probe: Probe, matrix: Matrix, good: Environment) -> SuiteBaseline:
    """Return the good side's baseline, whose probe compares with that side if the matrix compares anything."""
    if matrix.compare != "warnings":
        probe = with_reference(probe, matrix, good) or probe
        return find_baseline(probe, good, is_thorough=False)
    baseline = find_baseline(probe, good, is_thorough=False)
    return baseline._replace(probe=with_reference(baseline.probe, matrix, good) or baseline.probe)


def release_search(session: Session, question: Question, needs: Needs, probe: Probe) -> ReleaseSearch:
    """Return the way to search the releases of a cause, within the needs."""

    def plan(axes: tuple[PackageAxis, ...], held: Environment) -> Plan:
        """Return the plan of those axes, with every other package as it is in `held`."""
        met = Needs(_met_by(held, needs.requirements), _met_by(held, needs.constraints))
        matrix = dataclasses.replace(question.matrix, packages=axes, python_is_axis=False, needs=met, resolve="today")
        return session.planner.plan(matrix, probe.repro, held=held)

    return ReleaseSearch(plan, question.line_effort)


def _met_by(environment: Environment, requirements: Sequence[str]) -> tuple[str, ...]:
    """Return the requirements less those that would move one of the environment's packages, as a later bump would."""
    met = []
    for text in requirements:
        version = environment.packages.get(parsed(text).name)
        if version is None or allows(parsed(text), version):
            met.append(text)
    return tuple(met)


def _as_named(session: Session, set_up: SetUp, good: SideSpec, bad: SideSpec) -> Sides:
    """Return the environments of two locks, of two days, or of a lock or a revision and a later state."""
    matrix = set_up.question.matrix
    tools = set_up.question.repro.tools
    if isinstance(good, str):
        if isinstance(bad, str):
            return _of_locks(session, set_up, good, bad)
        if not isinstance(bad, Revision):
            locked = _of_locks(session, set_up, good, good)
            later = resolve_side(session.packages, _request(session, set_up, locked.good.python).as_of(bad), "bad")
            return dataclasses.replace(locked, bad=later, names={"good": good, "bad": name_of_day(bad)})
    if isinstance(good, datetime) and isinstance(bad, Revision):
        bad = bad.day
    if isinstance(good, datetime) and not isinstance(bad, str | Revision):
        return sides_by_date(session.packages, session.pythons, session.sources, matrix, good, bad, tools)
    if isinstance(good, Revision) and not isinstance(bad, str):
        return _of_revisions(session, set_up, good, bad)
    raise InputError("one side is a date, and the other a lock file", "give two of a kind")


def _of_locks(session: Session, set_up: SetUp, good: str, bad: str) -> Sides:
    """Return the environments of two locks."""
    matrix = dataclasses.replace(set_up.question.matrix, needs=set_up.lock_needs)
    tools = set_up.question.repro.tools
    return sides_by_lock(session.packages, session.pythons, session.sources, matrix, good, bad, tools, set_up.choice)


def _of_revisions(session: Session, set_up: SetUp, good: Revision, bad: Revision | datetime | None) -> Sides:
    """Return the environment of a revision, and that of a later one or of the work tree on some day."""
    matrix = set_up.question.matrix
    notes = list(matrix.needs.notes)
    request = _request(session, set_up, session.pythons.only(matrix, notes, good.day))

    def at(revision: Revision, label: str) -> Environment:
        """Return the environment of one revision."""
        return side_at_revision(
            session.packages, session.sources, request, revision, set_up.files, set_up.choice, label
        )

    good_day = max(good.day, request.python.released)
    if isinstance(bad, Revision):
        names = {"good": str(good), "bad": str(bad)}
        return Sides(at(good, "good"), at(bad, "bad"), tuple(notes), names, (good_day, bad.day))
    later = resolve_side(session.packages, request.as_of(bad), "bad")
    names = {"good": str(good), "bad": name_of_day(bad)}
    return Sides(at(good, "good"), later, tuple(notes), names, (good_day, bad))


def _request(session: Session, set_up: SetUp, python: Interpreter) -> Request:
    """Return the request for all that the work tree asks for, and the test tools."""
    needs = set_up.question.matrix.needs
    wheels = session.sources.wheels(needs.sources, python)
    return Request.of(python, needs, wheels=wheels).adding(set_up.question.repro.tools)


def _with_both_allowed(session: Session, sides: Sides) -> Sides:
    """Return the sides with a wheel of the project that accepts the good side's releases too.

    Where a commit has raised a bound, the releases below it could not be searched otherwise.
    """
    good = sides.good
    for wheel in sides.bad.wheels:
        if Path(wheel.origin) != Path() or wheel not in good.wheels:
            continue
        declared = session.packages.declared(good).get(wheel.name, Declared())
        kept_out = set()
        for need in in_force(declared.requires, good.python, wheel.extras):
            if need.name in good.packages and not allows(need, good.packages[need.name]):
                kept_out.add(need.name)
        if kept_out:
            accepting = loosened(wheel, kept_out, session.cache.wheels)
            return dataclasses.replace(sides, good=good.with_wheel(accepting), bad=sides.bad.with_wheel(accepting))
    return sides

"""The two environments that `blame` starts from: two locks, or one list of requirements on two dates."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from vbisect.errors import Inconclusive, InputError
from vbisect.formats.locks import Lock, read_environment, read_lock
from vbisect.formats.text import MEGABYTE, decode, missing_file, read_text
from vbisect.jobs.attribution import mix
from vbisect.jobs.pythons import find_pythons
from vbisect.jobs.sources import wheels_for
from vbisect.lab import Lab
from vbisect.model.environment import Environment, Hole, Request
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Matrix
from vbisect.model.release import Release
from vbisect.model.requirement import in_force, parsed, pin
from vbisect.system.git import Git

_LARGEST_LOCK = 64 * MEGABYTE


@dataclass(frozen=True)
class Sides:
    good: Environment
    bad: Environment
    notes: tuple[str, ...]


def sides_by_date(lab: Lab, matrix: Matrix, good: datetime, bad: datetime | None, tools: Sequence[str]) -> Sides:
    notes, needs = list(matrix.needs.notes), matrix.needs
    python = only_python(lab, matrix, notes, good)
    if python.released > good:
        notes.append(f"Python {python.short_version} came out on {python.released:%Y-%m-%d}, so that is the good date")
    wheels = wheels_for(lab, needs.sources, python)
    request = Request(python, (*needs.requirements, *tools), needs.constraints, undated=tuple(tools), wheels=wheels)
    good_side = _resolved(lab, replace(request, cutoff=max(good, python.released)), "good")
    return Sides(
        good_side, _resolved(lab, replace(request, cutoff=bad and max(bad, python.released)), "bad"), tuple(notes)
    )


def sides_by_lock(lab: Lab, matrix: Matrix, good: str, bad: str, tools: Sequence[str]) -> Sides:
    locks = [_open_lock(lab, good, "--good"), _open_lock(lab, bad, "--bad")]
    notes = [*matrix.needs.notes, *(note for lock in locks for note in lock.notes)]
    stated = [lock.python for lock in locks if lock.python]
    if matrix.python or not stated:
        allowed = ",".join(filter(None, [matrix.requires_python, *(lock.requires_python for lock in locks)]))
        pins = [e for lock in locks for e in lock.entries if e.version and not (e.marker or e.source or e.is_project)]
        releases = lab.parallel(lambda entry: lab.catalog.release(entry.name, entry.version), pins, 12)
        found = [release for release in releases if release]
        day = max((release.uploaded for release in found[: len(found) // 2 + 1] if release.uploaded), default=None)
        pythons = [only_python(lab, dataclasses.replace(matrix, requires_python=allowed), notes, day, found)] * 2
    else:
        pythons = [
            only_python(lab, dataclasses.replace(matrix, python=(lock.python or stated[0],)), notes) for lock in locks
        ]

    labels = ("good", "bad")
    bare = [_locked(lab, matrix, *each) for each in zip(locks, pythons, labels)]
    # What both lack is no difference between them: a hand-written list leaves out dependencies.
    lacking = set.intersection(*(_lacking(lab, environment) for environment in bare))
    if lacking:
        notes.append(f"neither side lists {', '.join(sorted(lacking))}; added as of each side's newest release")
    completed = [
        _completed(lab, environment, matrix, tools, bool(lacking), label) for environment, label in zip(bare, labels)
    ]
    return Sides(completed[0], completed[1], tuple(dict.fromkeys(notes)))


def only_python(
    lab: Lab, matrix: Matrix, notes: list[str], day: datetime | None = None, releases: Sequence[Release] = ()
) -> Interpreter:
    if len(matrix.python) > 1:
        raise InputError("this command takes one Python", "`vbisect run` compares several", "--python")
    (python,) = find_pythons(lab, matrix, [releases], None, notes, day).values()
    assert python
    return python


def _open_lock(lab: Lab, name: str, flag: str) -> Lock:
    path = Path(name)
    if path.is_dir():
        return read_environment(path)
    revision, colon, inner = name.partition(":")
    if os.path.exists(path) or not colon or (len(revision) == 1 and inner.startswith(("\\", "/"))):
        if not os.path.exists(path):
            raise missing_file(path, flag)
        return read_lock(read_text(path, flag, _LARGEST_LOCK), path.parent)
    with lab.cache.scratch() as scratch:
        content = Git(lab.processes).file_at(Path.cwd(), revision, inner, scratch)
    if content is None:
        raise InputError(
            f"git has no `{inner}` at `{revision}`", "write it like HEAD~5:uv.lock, inside the repository", flag
        )
    return read_lock(decode(name, content), Path(inner).parent)


def _locked(lab: Lab, matrix: Matrix, lock: Lock, python: Interpreter, label: str) -> Environment:
    versions, sources = lock.select(python)
    wheels = {wheel.name: wheel for wheel in wheels_for(lab, (*sources, *matrix.needs.sources), python)}
    wanted = [(name, version) for name, version in versions.items() if name not in wheels]
    for (name, version), release in zip(wanted, lab.parallel(lambda pair: lab.catalog.release(*pair), wanted, 12)):
        if release is None:
            hint = "remove that line, name its folder with --editable, or its index with --index"
            raise InputError(f"the index has no {name} {version}", hint, lock.name)
    pins = tuple(pin(name, version) for name, version in wanted)
    return _resolved(lab, Request(python, pins, wheels=tuple(wheels.values()), exact=True), label)


def _lacking(lab: Lab, environment: Environment) -> set[str]:
    declared = lab.declared(environment).values()
    return {need.name for each in declared for need in in_force(each.requires, environment.python)} - set(
        environment.packages
    )


def _completed(
    lab: Lab, environment: Environment, matrix: Matrix, tools: Sequence[str], with_dependencies: bool, label: str
) -> Environment:
    """With what `--with`, pytest and old setuptools add. The lock's own versions always win."""
    python, local = environment.python, {wheel.name for wheel in environment.wheels}
    pins = {name: version for name, version in environment.packages.items() if name not in local}
    wanted = [text for text in (*matrix.needs.requirements, *tools) if parsed(text).name not in local]
    request = Request(python, tuple(wanted), matrix.needs.constraints, preferred=pins)
    if with_dependencies:
        days = [
            release.uploaded for name in pins if (release := lab.catalog.release(name, pins[name])) and release.uploaded
        ]
        request = replace(
            request,
            requirements=(*(pin(name, version) for name, version in pins.items()), *wanted),
            cutoff=max(python.released, max(days) + timedelta(days=1)) if days else None,
            undated=tuple(tools), forced=tuple(pins), wheels=environment.wheels,
        )  # fmt: skip
    added = _resolved(lab, request, label)
    return mix(environment, added, added.packages.keys() - environment.packages.keys())


def _resolved(lab: Lab, request: Request, label: str) -> Environment:
    found = lab.resolve(request)
    if isinstance(found, Hole):
        hint = "try the Python that it was made for, with --python"
        raise Inconclusive(
            f"the {label} side cannot be installed on Python {request.python.short_version}: {found.reason}", hint
        )
    return found

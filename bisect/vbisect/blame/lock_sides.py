"""The two sides of a `blame` between lock files: what each locks, and what the repro needs besides."""

import dataclasses
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from vbisect.blame.lock_indexes import follow_locks
from vbisect.blame.sides import SIDE_LABELS, Sides, resolve_side
from vbisect.errors import InputError
from vbisect.execution.packages import Packages
from vbisect.formats.locks.graph import Entry, Lock
from vbisect.formats.locks.reading import read_environment, read_lock
from vbisect.formats.project.sourced_needs import shown_location
from vbisect.formats.text import MEGABYTE, decode, missing_file, read_text
from vbisect.model.environment import Environment
from vbisect.model.interpreter import Interpreter
from vbisect.model.markers import NEVER, marked
from vbisect.model.matrix import VIRTUAL, Choice, Matrix
from vbisect.model.request import Request, cutoff_for
from vbisect.model.requirement import in_force, parsed, pins_of, without
from vbisect.model.rules import Reserved, Rules
from vbisect.planning.pythons import Pythons
from vbisect.planning.sources import Sources
from vbisect.system.threads import parallel

LARGEST_LOCK = 64 * MEGABYTE


def sides_by_lock(
    packages: Packages,
    pythons: Pythons,
    sources: Sources,
    matrix: Matrix,
    good_name: str,
    bad_name: str,
    tools: Sequence[str],
    choice: Choice,
) -> Sides:
    """Return the environments of two locks, with the chosen groups and extras, the test tools and what both lack."""
    locks = [_open_lock(sources, good_name, "--good"), _open_lock(sources, bad_name, "--bad")]
    sides = sides_of_locks(packages, pythons, sources, matrix, locks, tools, choice)
    return dataclasses.replace(sides, names={"good": good_name, "bad": bad_name})


def sides_of_locks(
    packages: Packages,
    pythons: Pythons,
    sources: Sources,
    matrix: Matrix,
    locks: Sequence[Lock],
    tools: Sequence[str],
    choice: Choice,
) -> Sides:
    """Return the environments of two locks that have been read, the good one first."""
    notes = list(matrix.needs.notes)
    if not matrix.needs.sources:
        for lock in locks:
            notes += lock.notes
    follow_locks(packages.catalog, locks, notes)
    interpreters = pythons_for(packages, pythons, matrix, locks, notes)

    locked = []
    for lock, python, label in zip(locks, interpreters, SIDE_LABELS):
        request = _request_for(packages, sources, matrix, choice, lock, python, notes)
        locked.append(resolve_side(packages, request, label))
    good, bad = locked

    # What both lack is no difference between them: a hand-written list leaves out dependencies.
    lacking = _missing_dependencies(packages, good) & _missing_dependencies(packages, bad)
    if lacking:
        _refuse_unnamed_editables(locks, lacking, matrix.needs.sources)
        notes.append(f"neither side lists {', '.join(sorted(lacking))}; added as of each side's newest release")
    good = _completed(packages, good, matrix, tools, "good", with_dependencies=bool(lacking))
    bad = _completed(packages, bad, matrix, tools, "bad", with_dependencies=bool(lacking))
    return Sides(good, bad, tuple(dict.fromkeys(notes)), {"good": locks[0].name, "bad": locks[1].name})


def _open_lock(sources: Sources, name: str, flag: str) -> Lock:
    """Return the lock that a flag names: an installed environment, a file, or a file in git as in `HEAD:uv.lock`."""
    path = Path(name)
    if path.is_dir():
        return read_environment(path)
    if os.path.exists(path):
        return read_lock(read_text(path, flag, LARGEST_LOCK), path.parent, sources.fetch)

    revision, colon, path_in_git = name.partition(":")
    is_windows_drive = len(revision) == 1 and path_in_git.startswith(("\\", "/"))
    if not colon or is_windows_drive:
        raise missing_file(path, flag)
    content = sources.file_at(revision, path_in_git)
    if content is None:
        hint = "write it like HEAD~5:uv.lock, inside the repository"
        raise InputError(f"git has no `{path_in_git}` at `{revision}`", hint, flag)
    return read_lock(decode(name, content), Path(path_in_git).parent, sources.fetch)


def pythons_for(
    packages: Packages, pythons: Pythons, matrix: Matrix, locks: Sequence[Lock], notes: list[str]
) -> list[Interpreter]:
    """Return a Python for each lock: the user's choice, else the one that it states, else one that suits both."""
    stated = [lock.python for lock in locks if lock.python]
    if stated and not matrix.python:
        return [pythons.only(dataclasses.replace(matrix, python=(lock.python or stated[0],)), notes) for lock in locks]

    ranges = [matrix.requires_python, *(lock.requires_python for lock in locks)]
    matrix = dataclasses.replace(matrix, requires_python=",".join(filter(None, ranges)))
    entries = []
    for lock in locks:
        for entry in lock.entries:
            if entry.version and not (entry.marker or entry.source or entry.is_project):
                entries.append(entry)
    looked_up = parallel(lambda entry: packages.catalog.release(entry.name, entry.version), entries)
    releases = [release for release in looked_up if release]
    first_half = releases[: len(releases) // 2 + 1]  # roughly those of the good lock
    day = max((release.uploaded for release in first_half if release.uploaded), default=None)
    python = pythons.only(matrix, notes, day, releases)
    return [python, python]


def _request_for(
    packages: Packages,
    sources: Sources,
    matrix: Matrix,
    choice: Choice,
    lock: Lock,
    python: Interpreter,
    notes: list[str],
) -> Request:
    """Return the request for exactly what the lock installs on that Python, with its local packages built."""
    versions, locations = lock.select(python, choice)
    for name, version in lock.doubtful(python, choice).items():
        if _has_wheel(packages, matrix, name, version, python):  # then one too many does no harm
            versions[name] = version

    local = lock.local(python, choice)
    folders = [entry.location for entry in local if _is_dependency(entry, lock)]
    # The lock decides where its packages come from, though the project may name other sources by now.
    from_index = _known_to_be_from_index(lock, versions)
    wheels = sources.wheels((*matrix.needs.sources, *locations, *folders), python, from_index)
    built = {wheel.name for wheel in wheels}
    left_out = [entry.name for entry in local if entry.name not in built and not entry.location.startswith(VIRTUAL)]
    if left_out:
        notes.append(f"{', '.join(left_out)} is local, and is installed only if --editable names it")

    rules = Rules.join([_rules_of(lock), matrix.needs.rules]).releasing(from_index)
    wanted = {name: version for name, version in versions.items() if name not in built}
    for name, reserved in rules.reserved_on(python).items():
        if name in wanted:
            raise reserved.refusal()
    _refuse_unknown_releases(packages, wanted, lock)
    return Request.exactly(python, wanted, wheels).under(rules)


def _has_wheel(packages: Packages, matrix: Matrix, name: str, version: str, python: Interpreter) -> bool:
    """Return whether the index has a wheel of that release for the Python."""
    release = packages.catalog.release(name, version)
    if release is None:
        return False
    file = release.fit(python, matrix.build).file
    return file is not None and file.is_wheel


def _known_to_be_from_index(lock: Lock, names: Collection[str]) -> set[str]:
    """Return those of the names that the lock is known to have from an index. A bare `name==1.0` may be local."""
    return {entry.name for entry in lock.entries if entry.name in names and (entry.index or entry.hashes)}


def _is_dependency(entry: Entry, lock: Lock) -> bool:
    """Return whether a local package is there to be built, and is not the project that the lock was made for."""
    folder = Path(entry.location.removeprefix(VIRTUAL))
    if not entry.location or not folder.is_dir():
        return False
    is_the_project = entry.is_root and folder.resolve() in (Path.cwd(), Path(lock.folder).resolve())
    return not is_the_project


def _rules_of(lock: Lock) -> Rules:
    """Return the lock's overrides, and a reservation for each package that it does not have from an index."""
    reserved = []
    for entry in lock.entries:
        # The entry for a source in a freeze has the source in place of a name.
        if (entry.is_project or entry.source) and entry.name != entry.source:
            location = shown_location(entry.source or entry.location)
            reserved.append(Reserved(entry.name, lock.name, "is local or has a source of its own", location))
    return Rules(tuple(reserved), lock.overrides)


def _refuse_unknown_releases(packages: Packages, versions: Mapping[str, str], lock: Lock) -> None:
    """Raise an error if the index lacks one of those releases."""
    releases = parallel(lambda name: packages.catalog.release(name, versions[name]), list(versions))
    for name, release in zip(versions, releases):
        if release is None:
            hint = "remove that line, name its folder with --editable, or its index with --index"
            raise InputError(f"the index has no {name} {versions[name]}", hint, lock.name)


def _refuse_unnamed_editables(locks: Sequence[Lock], lacking: Collection[str], sources: Sequence[str]) -> None:
    """Raise an error if one of the lacking packages may be an editable install that a lock lists without its name."""
    for lock in locks:
        if len(lock.unnamed) > len(sources):
            message = f"it does not list {', '.join(sorted(lacking))}, which `{lock.unnamed[0]}` may be"
            raise InputError(message, "name that folder with --editable, or remove the line", lock.name)


def _missing_dependencies(packages: Packages, environment: Environment) -> set[str]:
    """Return the packages that the environment's own require, but that it does not have."""
    needed: set[str] = set()
    for declared in packages.declared(environment).values():
        needed.update(need.name for need in in_force(declared.requires, environment.python))
    return needed - environment.packages.keys() - environment.rules.overridden


def _completed(
    packages: Packages,
    locked: Environment,
    matrix: Matrix,
    tools: Sequence[str],
    label: str,
    *,
    with_dependencies: bool,
) -> Environment:
    """Return the environment with what `--with`, pytest and old setuptools add. The lock's own versions always win."""
    if with_dependencies:
        request = _request_with_dependencies(packages, locked, matrix, tools)
    else:
        request = _request_for_additions(locked, matrix, tools)
    completed = locked.with_missing_from(resolve_side(packages, request.keeping(locked.from_index), label))
    asked_for = {*locked.packages, *(parsed(text).name for text in matrix.needs.requirements)}
    return replace(completed, added=tuple(sorted(completed.packages.keys() - asked_for)))


def _request_for_additions(locked: Environment, matrix: Matrix, tools: Sequence[str]) -> Request:
    """Return the request for the matrix's requirements and the test tools alone."""
    built = [wheel.name for wheel in locked.wheels]
    wanted = without(built, (*matrix.needs.requirements, *tools))
    request = Request(locked.python).adding(wanted, matrix.needs.constraints)
    # A tool may need one of the wheels. They are there already, so it must not get an index's package of that name.
    overrides = tuple(marked(name, NEVER) for name in built)
    return request.under(Rules(locked.rules.reserved, overrides))


def _request_with_dependencies(
    packages: Packages, locked: Environment, matrix: Matrix, tools: Sequence[str]
) -> Request:
    """Return the request for the locked packages too, so that what they lack comes as of their newest release."""
    days = []
    for name, version in locked.from_index.items():
        release = packages.catalog.release(name, version)
        if release and release.uploaded:
            days.append(release.uploaded)
    request = Request.of(locked.python, matrix.needs, tools).under(locked.rules)
    request = request.choosing(pins_of(locked.from_index), locked.wheels, force=True)
    if days:
        request = request.as_of(cutoff_for("era", locked.python, days))
    return request

"""Putting pins where they protect a project's users, and having its lock follow."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vbisect.commands.session import Session
from vbisect.errors import InputError
from vbisect.formats.pin_file import PinFile
from vbisect.index.settings import workspace_root
from vbisect.model.findings import FileReview
from vbisect.model.requirement import parsed
from vbisect.pins.allowed_versions import AllowedVersions, Scope, allowed_versions_of
from vbisect.pins.edits import Refusal
from vbisect.pins.writing import apply_pins
from vbisect.redaction import anonymize
from vbisect.system.lock_tools import TOOLS, LockTools
from vbisect.system.user_files import overwrite


@dataclass(frozen=True)
class PinTargets:
    """The files that pins may go to."""

    main: PinFile  # with the project's own dependencies, or the one that the user named
    for_tests: str = ""  # the path of the one with the test dependencies, if that is another


class Edits(NamedTuple):
    """The edit of each file, and what is still to be done."""

    reviews: tuple[FileReview, ...]
    notes: tuple[str, ...] = ()


def pin_in_project(
    session: Session,
    targets: PinTargets,
    scope: Scope,
    reasons: Mapping[str, str],
    failing: Mapping[str, str],
    *,
    write: bool,
    is_confined: bool,
) -> Edits | Refusal:
    """Return the edits that add the pins, or why one cannot be made. With `write`, all are saved, or else none.

    `reasons` has the comment for each pin, and `failing` the version of each package that it keeps out.
    """
    shares = _shares(session, targets, scope, reasons)
    reviews: list[FileReview] = []
    for saves in dict.fromkeys([False, write]):
        reviews = []
        for allowed_versions, share in shares:
            names = {parsed(pin).name for pin in share}
            kept_out = {name: version for name, version in failing.items() if name in names}
            unedited = FileReview(allowed_versions.file.name, kept_out or dict(failing))
            review = apply_pins(allowed_versions, share, unedited, write=saves, may_be_pinned_already=True)
            if isinstance(review, Refusal):
                return review
            reviews.append(review)

    notes = []
    for (allowed_versions, _), review in zip(shares, reviews):
        if review.written:
            notes += follow_locks(session, allowed_versions.file.path, is_confined=is_confined)
    return Edits(tuple(reviews), tuple(notes))


def follow_locks(session: Session, edited: Path, *, is_confined: bool) -> list[str]:
    """Bring the locks that were made from an edited file in line with it, and return a note on each."""
    if edited.name != "pyproject.toml":
        return []
    may_run = not (is_confined or session.catalog.indexes.offline)
    return [_follow(lock, session.lock_tools, may_run=may_run) for lock in locks_of(edited)]


def locks_of(pyproject: Path) -> list[Path]:
    """Return the locks that were made from a pyproject.toml. That of a uv workspace lies at its root."""
    pyproject = pyproject.resolve()
    locks = [workspace_root(pyproject).with_name("uv.lock"), *(pyproject.with_name(name) for name in TOOLS)]
    return [lock for lock in dict.fromkeys(locks) if lock.is_file()]


def _shares(
    session: Session, targets: PinTargets, scope: Scope, reasons: Mapping[str, str]
) -> list[tuple[AllowedVersions, dict[str, str]]]:
    """Return each file that gets pins, with those pins. What only the tests need goes with the test dependencies."""
    main = allowed_versions_of(targets.main, scope, session.packages, session.sources)
    for_users = dict(reasons)
    for_tests = {}
    if targets.for_tests and Path(targets.for_tests).resolve() != targets.main.path.resolve():
        for_tests = {pin: reason for pin, reason in reasons.items() if not main.reaches_users(parsed(pin).name)}
    if for_tests:
        try:
            file = PinFile.read(Path(targets.for_tests), (), to_edit=True, fetch=targets.main.fetch)
        except InputError:  # it is generated, so the project's own lists are the next best place
            return [(main, for_users)]
        for_users = {pin: reason for pin, reason in reasons.items() if pin not in for_tests}
        shares = [(main, for_users), (allowed_versions_of(file, scope, session.packages, session.sources), for_tests)]
        return [(allowed_versions, share) for allowed_versions, share in shares if share]
    return [(main, for_users)]


def _follow(lock: Path, lock_tools: LockTools, *, may_run: bool) -> str:
    """Bring a lock in line with its project if that can be done, and return a note on it."""
    command = lock_tools.following_command(lock)
    still_to_do = f"{lock.name} is not in line yet; run `{shlex.join(command)}`"
    if not (may_run and lock_tools.is_installed(command[0])):
        return still_to_do
    original = lock.read_bytes()
    try:
        result = lock_tools.run(command, lock.parent)
    except BaseException:
        overwrite(lock, original)
        raise
    if result.status:
        overwrite(lock, original)
        return f"{still_to_do}, which failed here: {anonymize(result.tail(1))}"
    return f"`{shlex.join(command)}` has brought {lock.name} in line"

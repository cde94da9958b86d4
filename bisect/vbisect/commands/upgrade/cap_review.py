"""`vbisect upgrade --caps`: reviewing the caps in a project's files, and editing those that can go."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.version import Version

from vbisect.commands.project_files import follow_locks
from vbisect.commands.results import UpgradeResult
from vbisect.commands.session import Session
from vbisect.commands.upgrade.writing import write_all
from vbisect.execution.probe import Probe
from vbisect.formats.pin_file import PinFile
from vbisect.model.environment import Environment
from vbisect.model.findings import Cap, Culprit, FileReview, Upgrade
from vbisect.model.options import Effort
from vbisect.model.release import offered
from vbisect.model.requirement import marker_holds, parsed
from vbisect.model.specifiers import caps_among, clauses_of
from vbisect.planning.loosened_wheel import loosened
from vbisect.redaction import anonymize
from vbisect.upgrade.caps import Review, review_caps
from vbisect.upgrade.rows import THE_PROJECT


def with_caps_reviewed(
    result: UpgradeResult,
    session: Session,
    probe: Probe,
    files: Sequence[PinFile],
    wanted: Sequence[str],
    names: Sequence[str],
    effort: Effort,
) -> Iterator[UpgradeResult]:
    """Yield the result each time that one more cap is reviewed. `result` is that of an upgrade within the caps."""
    assert result.reached and result.reached.environment
    base = result.reached.environment
    capped, untested = _capped_requirements(files, base, names)
    notes = [*result.notes, *(f"{text} was not tried, since the tests do not install it here" for text in untested)]
    for culprit in result.culprits:
        notes.append(f"{culprit.name} {culprit.after} fails within the caps; `vbisect upgrade` says more")
    result = dataclasses.replace(result, rows=(), culprits=(), caps=(), notes=tuple(notes), reached=None)
    yield result

    for wheel in base.wheels:
        if Path(wheel.origin) == Path():
            base = base.with_wheel(loosened(wheel, {parsed(text).name for text in capped}, session.cache.wheels))
    for review in review_caps(probe, base, capped, wanted, effort):
        assert result.caps is not None
        culprits = result.culprits
        if review.culprit:
            culprits += (review.culprit,)
        rows = (*result.rows, _row(probe, base, review))
        result = dataclasses.replace(result, caps=(*result.caps, review.cap), culprits=culprits, rows=rows)
        yield result


def with_caps_edited(
    result: UpgradeResult, session: Session, files: Sequence[PinFile], *, write: bool
) -> UpgradeResult:
    """Return the result with the edits that drop or narrow caps. With `write` they are saved, and locks follow."""
    changes = [cap for cap in result.caps or () if cap.suggested]
    contents = {}
    reviews = []
    for file in files:
        edited = file
        for cap in changes:
            edited = edited.with_caps_replaced(cap.declared, cap.suggested, _reason(cap, result.culprits))
        if edited.original != file.original:
            contents[file.path] = edited.original
            reviews.append(FileReview(file.name, None, diff=anonymize(file.diff(edited.original))))
    if not write:
        return dataclasses.replace(result, files=tuple(reviews))
    write_all(contents, {file.path: file.original for file in files})
    notes = [note for path in contents for note in follow_locks(session, path, is_confined=result.repro.sandbox)]
    written = tuple(replace(review, written=True) for review in reviews)
    return dataclasses.replace(result, files=written, notes=(*result.notes, *notes))


def _capped_requirements(
    files: Sequence[PinFile], base: Environment, names: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the files' requirements with caps that can be tried in an environment, and those that cannot."""
    applies: dict[str, bool] = {}
    for file in files:
        for needs in file.installs.values():
            for text in (*needs.requirements, *needs.constraints):
                requirement = parsed(text)
                if not caps_among(clauses_of(text)) or (names and requirement.name not in names):
                    continue
                bare = requirement.name + ",".join(clauses_of(text))
                is_installed = requirement.name in base.from_index and marker_holds(requirement, base.python.markers)
                applies[bare] = applies.get(bare, True) and is_installed
    return [text for text in applies if applies[text]], [text for text in applies if not applies[text]]


def _row(probe: Probe, base: Environment, review: Review) -> Upgrade:
    """Return the row of a capped package: its version within the cap, and the newest that passes without it."""
    name = review.cap.name
    after = base.packages[name]
    releases = offered(probe.installable(name, base.python))
    labels = [release.label for release in releases]
    if review.newest_passing:
        after = max(after, review.newest_passing.packages[name], key=Version)
    newest = max([*labels, after], key=Version)
    held_by = None
    if after != newest and review.culprit:
        held_by = name
    elif after != newest:
        held_by = THE_PROJECT
    return Upgrade(name, base.packages[name], after, newest, held_by)


def _reason(cap: Cap, culprits: Sequence[Culprit]) -> str:
    """Return the comment for a narrowed cap, and none for one that goes."""
    for culprit in culprits:
        if culprit.name == cap.name and culprit.released:
            place = min((node.partition("::")[0] for node in culprit.tests), default="the tests")
            return f"{culprit.after} ({culprit.released}) breaks {place}"
    return ""

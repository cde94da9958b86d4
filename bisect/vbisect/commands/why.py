"""`--why`: for each culprit release, the code that changed and its own notes on that."""

import contextlib
import tarfile
import time
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from email.parser import Parser
from pathlib import Path

from msgspec.structs import replace

from vbisect.commands.session import Session
from vbisect.errors import Stopped, VbisectError
from vbisect.index.catalog import Catalog
from vbisect.model.environment import Hole
from vbisect.model.findings import CodeChange, Culprit, Findings
from vbisect.model.matrix import Needs
from vbisect.model.request import Request
from vbisect.model.requirement import pin
from vbisect.planning.mixed_wheels import MixedWheels
from vbisect.why.differences import Alignment
from vbisect.why.mixes import Budget, Contrast, changed_code
from vbisect.why.release_notes import is_changelog, notes_on

MOST_RUNS = 40
MOST_SECONDS = 60
_LARGEST_WHEEL = 250 << 20  # bytes, unpacked
_MOST_INSTALLED = 600 << 20  # bytes of mixes, for one culprit
_LARGEST_SOURCE = 25 << 20
_LARGEST_CHANGELOG = 4 << 20
# The answer is there already, and nothing that goes wrong now may take it away.
_MISHAPS = (VbisectError, Stopped, OSError, zipfile.BadZipFile, tarfile.TarError, EOFError, RecursionError)

_Release = tuple[str, str | None, str | None]  # a culprit's name, and its versions before and after


def with_reasons(findings: Findings, contrasts: Sequence[tuple[Culprit, Contrast]], session: Session) -> Findings:
    """Return the findings with each culprit's changed code and notes, within a budget. Ctrl-C only ends that."""
    named = findings.culprits or tuple(culprit for boundary in findings.boundaries for culprit in boundary.culprits)
    wanted = {_release_of(culprit) for culprit in named if culprit.attributed is not False}
    by_release = {_release_of(culprit): contrast for culprit, contrast in reversed(contrasts)}
    releases = [release for release in dict.fromkeys(map(_release_of, named)) if release in wanted & by_release.keys()]
    total = Budget(MOST_RUNS, time.monotonic() + MOST_SECONDS)
    reasons: dict[_Release, tuple[tuple[CodeChange, ...], str]] = {}
    with contextlib.suppress(KeyboardInterrupt):
        for done, release in enumerate(releases):
            name, before, after = release
            if not (before and after):
                continue
            session.runner.listener.announce(f"{name} {before} -> {after} is the culprit; looking for the changed code")
            share = min(total.runs, 3 * total.runs // (2 * (len(releases) - done)))
            budget = Budget(share, total.deadline)
            with contextlib.suppress(*_MISHAPS):
                contrast = by_release[release]
                changes = _changes_between(session, contrast, name, (before, after), budget)
                reasons[release] = changes, ""
                reasons[release] = changes, _release_notes(session.catalog, name, after, changes)
            total.runs -= share - budget.runs

    def explained(culprits: Iterable[Culprit]) -> tuple[Culprit, ...]:
        """Return the culprits with what was found of each."""
        pairs = [(culprit, reasons.get(_release_of(culprit), ((), ""))) for culprit in culprits]
        return tuple(replace(culprit, changes=changes, release_notes=notes) for culprit, (changes, notes) in pairs)

    boundaries = tuple(replace(boundary, culprits=explained(boundary.culprits)) for boundary in findings.boundaries)
    return replace(findings, culprits=explained(findings.culprits), boundaries=boundaries)


def changes_in(
    session: Session, contrast: Contrast, name: str, budget: Budget, *, is_fix: bool
) -> tuple[CodeChange, ...]:
    """Return the changed code of one package between two observations. There may be none to name."""
    good = contrast.good.environment
    bad = contrast.bad.environment
    assert good and bad
    session.runner.listener.phase(f"Looking for what changed in {name}")
    good_wheel = session.sources.installed_wheel(good, name)
    bad_wheel = session.sources.installed_wheel(bad, name)
    if isinstance(good_wheel, Hole) or isinstance(bad_wheel, Hole):
        return ()
    with session.cache.scratch() as scratch:
        wheels = MixedWheels(name, bad.packages[name], good_wheel, bad_wheel, scratch)
        if wheels.size > _LARGEST_WHEEL:
            return ()
        alignment = Alignment(*wheels.differing_files(), by_definition=bad.python.series >= (3,))
        affordable = min(budget.runs, _MOST_INSTALLED // max(1, wheels.size))
        own = Budget(affordable, budget.deadline)
        try:
            return changed_code(contrast, alignment, wheels.wheel, own, is_fix=is_fix)
        finally:
            budget.runs -= affordable - own.runs


def _release_of(culprit: Culprit) -> _Release:
    """Return what tells one culprit from another."""
    return culprit.name, culprit.before, culprit.after


def _changes_between(
    session: Session, contrast: Contrast, name: str, versions: tuple[str, str], budget: Budget
) -> tuple[CodeChange, ...]:
    """Return the changed code between two releases. The contrast may have versions that are further apart."""
    probe, good, bad = contrast
    if not (bad.environment and name in bad.environment.from_index and good.environment):
        return ()
    if {good.packages.get(name), bad.packages[name]} != set(versions):
        request = Request.like(bad.environment, Needs())
        sides = [probe.observe(request.choosing([pin(name, version)])) for version in versions]
        good, bad = sorted(sides, key=lambda side: side.outcome.failed)
        if not (good.outcome.passed and bad.outcome.failed):
            return ()
    is_fix = good.packages[name] == versions[1]
    return changes_in(session, Contrast(probe, good, bad), name, budget, is_fix=is_fix)


def _release_notes(catalog: Catalog, name: str, version: str, changes: Sequence[CodeChange]) -> str:
    """Return a release's section of its changelog, cut to the entries that name the changes where some do."""
    names: list[str] = []
    for change in changes:
        names += change.lost_parameters
    for change in changes:
        names += [part for part in reversed(change.name.split(".")) if part and not part.endswith("__")]
    return notes_on(version, _changelogs(catalog, name, version), names)


def _changelogs(catalog: Catalog, name: str, version: str) -> Iterator[str]:
    """Yield the changelogs in a release's source archive, those at its top first, and then its description."""
    from vbisect.index.metadata import metadata_in

    release = catalog.release(name, version)
    if release is None:
        return
    for file in release.files:
        if not file.name.endswith(".tar.gz") or file.size > _LARGEST_SOURCE:
            continue
        with tarfile.open(catalog.download(file)) as archive:
            members = [each for each in archive if each.isfile() and each.size < _LARGEST_CHANGELOG]
            changelogs = [each for each in members if is_changelog(each.name, version) and each.name.count("/") < 5]
            for member in sorted(changelogs, key=lambda each: each.name.count("/")):
                if stream := archive.extractfile(member):
                    yield stream.read().decode(errors="replace")
    downloaded: list[Path] = [catalog.local_path_of(file) for file in release.files if file.is_wheel]
    for wheel in [path for path in downloaded if path.exists()][:1]:
        about = Parser().parsestr(metadata_in(wheel).decode(errors="replace"))
        yield str(about.get_payload() or about.get("Description", ""))

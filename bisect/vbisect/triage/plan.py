"""From a bug report to what is to be tried: its suspects, its drafts, and the cells that it reports."""

import dataclasses
import itertools
import tarfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from vbisect.index.catalog import Catalog
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Matrix
from vbisect.model.modules import module_of
from vbisect.model.release import BuildPolicy, Release
from vbisect.model.requirement import parsed
from vbisect.planning.pythons import Pythons
from vbisect.triage.api_checks import checks_of_errors
from vbisect.triage.build_draft import draft_for
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.guessed_packages import dependents_of, is_established
from vbisect.triage.reading.bug_report import BugReport
from vbisect.triage.reading.drafts import drafts_of
from vbisect.triage.reading.symptom import Draft
from vbisect.triage.suspect import Suspect
from vbisect.triage.suspects import suspects_in
from vbisect.triage.widening import NEWER, outward

_MOST_BUILDS = 4
_MOST_AXES = 2
_OLD = timedelta(days=2 * 365)
# When 3.6 was the newest. Environments for older Pythons take several times as long to make.
_OLDEST_QUICK_PYTHON = datetime(2017, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class TriagePlan:
    """What to try for a report. Each part has the likeliest first."""

    suspects: Sequence[Suspect]
    drafts: Sequence[Draft]
    cells: Mapping[str, Sequence[DraftCell]]  # as reported, with each of the likeliest suspects for the axis
    day: datetime | None = None  # on which the report was written, or the earliest on which it can have been

    def cells_for(self, draft: Draft) -> Sequence[DraftCell]:
        """Return the reported cells in which to try a draft."""
        return self.cells.get(draft.subject) or next(iter(self.cells.values()))


def plan_triage(report: BugReport, matrix: Matrix, catalog: Catalog, pythons: Pythons, notes: list[str]) -> TriagePlan:
    """Return the suspects, drafts and cells of a report. What was guessed or ignored is added to `notes`."""
    suspects = suspects_in(catalog, report, notes)
    drafts = _drafts_for(report, suspects)
    has_code = report.material.snippets or report.material.sessions
    if suspects and not has_code:
        drafts += _drafts_of_dependents(report, suspects[0].name, catalog)
    if "install" in report.symptom.headline or not has_code:
        build_drafts = list(_build_drafts(report, suspects, catalog))
        if build_drafts:
            drafts = build_drafts
            suspects = _build_tools(build_drafts, suspects, catalog)

    day = report.day or _earliest_day(suspects)
    subjects = {draft.subject for draft in drafts}
    installs = tuple(name + extras for name, extras in report.extras.items() if extras and catalog.releases(name))
    cells = {}
    for rank, suspect in enumerate(suspects):
        if rank < _MOST_AXES or suspect.name in subjects:
            python = _choose_python(report.python, matrix, suspect, day, pythons)
            beside = DraftCell(python, {}, _held_beside(suspect, suspects), installs, matrix.needs)
            cells[suspect.name] = list(map(beside.at, _releases_to_try(suspect, python, matrix.build, report.day)))
            if not (report.python or matrix.python):
                cells[suspect.name] += _on_another_python(cells[suspect.name][0], report.day, matrix, pythons)
    if suspects and report.python and not matrix.python:
        chosen = cells[suspects[0].name][0].python.short_version
        if not f"{report.python}.".startswith(f"{chosen}."):
            notes.append(f"Python {chosen} stands for the report's {report.python}, which cannot run this here")
    return TriagePlan(suspects, drafts, cells, day)


def _drafts_for(report: BugReport, suspects: Sequence[Suspect]) -> list[Draft]:
    """Return the drafts that can be written from a report's text alone."""
    # An error may name a module such as `lib`, whose namesake on the index has nothing to do with it.
    known = [each.name for each in suspects if each is suspects[0] or each.reported or is_established(each.releases)]
    checks = [check for check in checks_of_errors(report.api.errors) if check.subject in known]
    likely = [suspect.name for suspect in suspects if not suspect.is_runner_up]
    return drafts_of(report.material, report.symptom, likely, report.plugins, checks)


def _held_beside(varied: Suspect, suspects: Sequence[Suspect]) -> dict[str, str]:
    """Return the reported version of each other package that the report discusses."""
    others = [other for other in suspects if other is not varied and other.reported and other.is_discussed]
    return {other.name: other.reported[0].label for other in others}


def _drafts_of_dependents(report: BugReport, package: str, catalog: Catalog) -> Iterator[Draft]:
    """Yield a draft that imports each package in the title that needs this one, as in "lib 2 breaks app"."""
    if not (report.symptom.exceptions or report.symptom.foretells_failure):
        return
    for name in dependents_of(catalog, package, report.hints.in_title, report.day):
        module = module_of(name)
        draft = Draft(f"import {module}\n", (name,), origin=f"it only imports `{module}`", only_fails=True)
        yield draft.about(package)


def _on_another_python(cell: DraftCell, day: datetime | None, matrix: Matrix, pythons: Pythons) -> list[DraftCell]:
    """Return a list of the cell on the Python that the reporter may well have had, if that is another.

    It is that of the report's day for a release that was old by then, and 2.7 for a report from that one's time.
    """
    (release,) = cell.axes.values()
    python = None
    if day and release.day and day - release.day > _OLD:
        python = pythons.only(matrix, [], day, [release])
    elif release.day and release.day < _OLDEST_QUICK_PYTHON:
        python = next((each for each in pythons.installed() if each.series == (2, 7)), None)
    if python is None or python == cell.python:
        return []
    return [dataclasses.replace(cell, python=python)]


def _earliest_day(suspects: Sequence[Suspect]) -> datetime | None:
    """Return the day of the latest release that the report speaks of, if it speaks of any."""
    return max((release.day for suspect in suspects for release in suspect.reported if release.day), default=None)


def _around(releases: Sequence[Release], day: datetime) -> list[Release]:
    """Return the newest release on a day, and the one that came next. A branch of that day lies between them."""
    earlier = [release for release in releases if release.day and release.day <= day][-1:]
    return earlier + [release for release in releases if not earlier or release.version > earlier[0].version][:1]


def _releases_to_try(suspect: Suspect, python: Interpreter, policy: BuildPolicy, day: datetime | None) -> list[Release]:
    """Return the suspect's releases that may have the bug, the likeliest first."""
    if suspect.bad:
        return suspect.bad
    offered = [release for release in suspect.releases if not release.yanked and not release.version.is_prerelease]
    installable = [release for release in offered if release.fit(python, policy).file]
    if day and not suspect.good:
        return _around(installable, day) or [suspect.newest]
    if not suspect.good:
        return installable[-1:] or [suspect.newest]
    # With only a good release, as in a report on `main`, the bad one came soon after or is the newest;
    # unless the report was misread, and that very release is the bad one.
    good = suspect.good[0]
    if day:
        return [good, *(release for release in _around(installable, day) if release != good)]
    soon_after = outward(installable, good, NEWER)[:2]
    return [good, *soon_after[-1:], *installable[-1:]]


def _choose_python(
    reported: str, matrix: Matrix, suspect: Suspect, day: datetime | None, pythons: Pythons
) -> Interpreter:
    """Return the user's Python; else the reported one, if it is at hand and fits the suspect; else one that fits."""
    if reported and not matrix.python:
        series = ".".join(reported.split(".")[:2])
        python = pythons.at_hand(series)
        must_fit = suspect.reported[:1] + suspect.good[:1]
        if python and all(release.fit(python, matrix.build).file for release in must_fit):
            return python
    releases = suspect.reported
    if day and not releases:
        releases = _around(suspect.releases, day)[:1]
    releases = releases or [suspect.newest]
    uploaded = releases[0].uploaded
    if uploaded:
        uploaded = max(uploaded, _OLDEST_QUICK_PYTHON)
    return pythons.only(matrix, [], uploaded, releases)


def _build_drafts(report: BugReport, suspects: Sequence[Suspect], catalog: Catalog) -> Iterator[Draft]:
    """Yield a draft for each release that the report fails to install, and that an installer has to build."""
    called_bad = {suspect.name: suspect.bad[0].label for suspect in suspects if suspect.bad}
    for name, logged_version in list(report.builds.items())[:_MOST_BUILDS]:
        releases = catalog.releases(name)
        version = logged_version or called_bad.get(name)
        named = [release for release in releases if release.label == version]
        for release in named or releases[-1:]:
            if not _has_pure_wheel(release) and (draft := build_draft_of(catalog, release)):
                yield draft


def build_draft_of(catalog: Catalog, release: Release) -> Draft | None:
    """Return the draft that builds a release from its source, or None if it has none that can be read."""
    sources = [file for file in release.files if not file.is_wheel]
    if not sources:
        return None
    try:
        return dataclasses.replace(draft_for(catalog.download(sources[0]), str(release)), builds=release)
    except (tarfile.TarError, zipfile.BadZipFile, ValueError, TypeError, AttributeError):
        return None


def _has_pure_wheel(release: Release) -> bool:
    """Return whether a release has a wheel for every Python 3 and platform."""
    tags = itertools.chain.from_iterable(file.tags for file in release.files)
    return any(tag.endswith("-any") and "py3" in tag for tag in tags)


def _build_tools(build_drafts: Sequence[Draft], suspects: Sequence[Suspect], catalog: Catalog) -> list[Suspect]:
    """Return as suspects the tools that the builds need, those that the report names first. Only they can break one."""
    names = []
    for draft in build_drafts:
        names += [parsed(text).name for text in draft.needs]
    tools = [dataclasses.replace(suspect, is_discussed=True) for suspect in suspects if suspect.name in names]
    in_report = {tool.name for tool in tools}
    for name in dict.fromkeys(names):
        if name in in_report:
            continue
        if releases := catalog.releases(name):
            tools.append(Suspect(name, releases))
    return tools

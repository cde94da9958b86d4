"""The environments in which a report's bug may show, and those in which it may not."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from vbisect.bisection.attribution import attribute
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation
from vbisect.model.environment import Hole
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import BuildPolicy, Release
from vbisect.model.requirement import pins_of
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.later_pythons import PythonFor
from vbisect.triage.suspect import BRANCH_TO_RELEASE, Suspect
from vbisect.triage.widening import NEWER, OLDER, outward

T = TypeVar("T")

_MOST_GOOD = 3
_MOST_SUSPECTS = 3
_MOST_POINTED_TO = 2
_MOST_PYTHONS = 2


class Contrast(NamedTuple):
    """A cell that may pass and one that may show the bug, which differ in the release of one suspect."""

    good: DraftCell
    bad: DraftCell
    is_reported: bool  # the report says that it changed between the two

    @property
    def is_good_newer(self) -> bool:
        """Return whether the good cell has the newer release, so that the change would be a fix."""
        return self.good.is_newer_than(self.bad)


@dataclass(frozen=True)
class CellFinder:
    """Proposes cells to try, from what a report says of each release."""

    suspects: Mapping[str, Suspect]  # the likeliest first
    pointed_to: Sequence[str]  # packages that the report's error and traceback name
    listed: Mapping[str, str]  # all that the report gives a version of
    python_for: PythonFor
    day: datetime | None = None  # on which the report was written, as far as is known
    pythons: Sequence[Interpreter] = ()  # that may be tried, the newest first
    blames_python: bool = False
    is_day_stated: bool = False  # and not just the earliest that it can have been

    @property
    def bracketed(self) -> set[str]:
        """Return the packages of which the report says both what works and what does not."""
        return {name for name, suspect in self.suspects.items() if suspect.good and suspect.bad}

    def is_called_bad(self, cell: DraftCell) -> bool:
        """Return whether the report calls each of the cell's releases bad, or one on either side of it."""
        for name, release in cell.axes.items():
            if name not in self.suspects:
                return False
            suspect = self.suspects[name]
            bad_versions = [bad.version for bad in suspect.bad if bad not in suspect.good]
            if not bad_versions or not min(bad_versions) <= release.version <= max(bad_versions):
                return False
        return True

    def is_called_good(self, cell: DraftCell) -> bool:
        """Return whether the report seems to say that each of the cell's releases works."""
        return all(name in self.suspects and release in self.suspects[name].good for name, release in cell.axes.items())

    def loosened(self, runner: DraftRunner, cell: DraftCell) -> DraftCell:
        """Return the cell, no longer holding what the suspect's other releases could not be installed with."""
        (release,) = cell.axes.values()
        releases = runner.probe.installable(release.name, cell.python)
        oldest_good = self.suspects[release.name].good[-1:]
        previous = outward(releases, release, OLDER)[:1]
        for other in [*oldest_good, *previous, release, *releases[-1:]]:
            while blocking := self._blocking(runner, cell.at(other)):
                cell = cell.freeing(blocking)
        return cell

    def _blocking(self, runner: DraftRunner, cell: DraftCell) -> set[str]:
        """Return the held packages that keep a cell from resolving, and that may be freed."""
        if not cell.held:
            return set()
        resolved = runner.probe.resolve(runner.with_imports(cell).request)
        if not isinstance(resolved, Hole):
            return set()
        return resolved.packages_named().intersection(cell.held) - self.bracketed

    def contrasts(self, runner: DraftRunner, cell: DraftCell) -> list[Contrast]:
        """Return what may pass: the reported releases, then ever older ones of each suspect, then the newest."""
        probe = runner.probe
        installed = runner.observe(cell).packages
        names = [name for name, suspect in self.suspects.items() if suspect.reported or name in cell.axes]
        names = [name for name in names if name in installed]
        reported = []
        older_by_suspect = []
        newer = []
        for name in names[:_MOST_SUSPECTS]:
            suspect = self.suspects[name]
            releases = probe.installable(name, cell.python)
            current = probe.release(name, installed[name])
            bad = self._varying(cell, current)

            at_hand = [release for release in suspect.good if release in releases or release.version.is_prerelease]
            good = [release for release in at_hand if release != current][:_MOST_GOOD]
            reported += [Contrast(bad.at(release), bad, is_reported=current in suspect.bad) for release in good]

            quick = _quick_to_install(releases, current, cell.python)
            earlier = [release for release in outward(quick, current, OLDER) if release not in good]
            older = [Contrast(bad.at(release), bad, is_reported=False) for release in earlier]
            # To say that a release broke things is to say that the one before it works.
            if older and suspect.is_blamed and not suspect.good and current in suspect.bad:
                older[0] = older[0]._replace(is_reported=True)
            older_by_suspect.append(older)

            if releases and releases[-1].version > current.version:
                newer.append(Contrast(bad.at(releases[-1]), bad, is_reported=False))
        # What broke it says more than what mended it.
        fixes = [contrast for contrast in reported if contrast.is_good_newer]
        breaks = [contrast for contrast in reported if not contrast.is_good_newer]
        return [*breaks, *_interleaved(older_by_suspect), *fixes, *newer]

    def _varying(self, cell: DraftCell, release: Release) -> DraftCell:
        """Return the cell with that release for its only axis. A former one is held only if it is as reported."""
        unreported = [name for name in cell.axes if name in self.suspects and not self.suspects[name].reported]
        return cell.varying(release).freeing(unreported)

    def later(self, runner: DraftRunner, cell: DraftCell) -> list[Contrast]:
        """Return a few ever later releases of the cell's first package, and at last its newest."""
        current = next(iter(cell.axes.values()))
        releases = runner.probe.installable(current.name, cell.python)
        later = [*outward(releases, current, NEWER), *releases[-1:]]
        by_label = {release.label: release for release in later if release.version > current.version}
        return [Contrast(cell.at(release), cell, is_reported=False) for release in by_label.values()]

    def before_the_newest(self, runner: DraftRunner, cell: DraftCell) -> Iterator[Contrast]:
        """Yield later releases, unless the newest behaves as the cell does. It may have dropped what the draft uses."""
        later = self.later(runner, cell)
        may_come_and_go = bool(runner.draft.expects)  # as a name in an interface does
        if later and (may_come_and_go or not _behave_alike(runner.observe(cell), runner.observe(later[-1].good))):
            yield from later[:-1]

    def alternatives(
        self, runner: DraftRunner, cell: DraftCell, shows_bug: Callable[[Observation], bool]
    ) -> Iterator[DraftCell]:
        """Yield cells that may show the bug though the reported one passes, the likeliest first."""
        return filter(self._may_have_been_installed, self._other_cells(runner, cell, shows_bug))

    def _may_have_been_installed(self, cell: DraftCell) -> bool:
        """Return whether the reporter may have had a cell's releases, if only as a branch that led to them."""
        if not (self.day and self.is_day_stated):
            return True
        return all(not release.day or release.day <= self.day + BRANCH_TO_RELEASE for release in cell.axes.values())

    def _other_cells(
        self, runner: DraftRunner, cell: DraftCell, shows_bug: Callable[[Observation], bool]
    ) -> Iterator[DraftCell]:
        """Yield the cell with other dependencies, and then with other releases of its own packages."""
        probe = runner.probe
        passing = runner.observe(cell)
        yield from self._with_other_dependencies(runner, cell, passing, shows_bug)

        installed = passing.packages
        without_bad_release = [name for name in cell.axes if not self.suspects[name].bad]
        free = installed.keys() - {*cell.axes, *cell.held}
        pointed_to = [name for name in self.pointed_to if name in free]
        for name in [*without_bad_release, *pointed_to][:_MOST_POINTED_TO]:
            yield from self._around(probe, cell, probe.release(name, installed[name]))

        for name in cell.axes.keys() - without_bad_release:  # "from 3.8 on" may be a guess
            for release in outward(probe.installable(name, cell.python), cell.axes[name], NEWER):
                yield cell.at(release)

    def _with_other_dependencies(
        self, runner: DraftRunner, cell: DraftCell, passing: Observation, shows_bug: Callable[[Observation], bool]
    ) -> Iterator[DraftCell]:
        """Yield the cell with the dependencies at fault, if the bug shows with all as listed, or on a later day."""
        probe = runner.probe
        request = runner.with_imports(cell).request
        as_listed = {}
        for name in sorted(self.listed):
            if name not in passing.packages or name in cell.axes:
                continue
            if any(release.label == self.listed[name] for release in probe.releases(name)):
                as_listed[name] = self.listed[name]
        later = [request.as_of(day) for day in self._later_days(cell)]
        for other_request in (request.adding(constraints=pins_of(as_listed)), *later):
            observation = probe.observe(other_request)
            if shows_bug(observation):
                culprits = attribute(probe, passing, observation).culprits
                releases = [
                    probe.release(culprit.name, culprit.after)
                    for culprit in culprits
                    if culprit.before and culprit.after
                ]
                yield cell.at(*releases)

    def _later_days(self, cell: DraftCell) -> list[datetime | None]:
        """Return the days on which the reporter may have installed the cell's releases. With no date, up to today."""
        if self.day and self.is_day_stated:
            return [self.day]
        days = [self.day]
        for name, release in cell.axes.items():  # most people have the newest release
            later = [other.day for other in self.suspects[name].releases if other.version > release.version]
            days += later[:1]
        known = [day for day in days if day]
        if known:
            known.append(max(known) + timedelta(days=365))
        return [*dict.fromkeys(known), None]

    def on_older_pythons(self, cell: DraftCell) -> list[DraftCell]:
        """Return the cell on the nearest older Pythons that its releases install on."""
        releases = list(cell.axes.values())
        older = [python for python in self.pythons if (3,) < python.series < cell.python.series]
        fitting = [python for python in older if self.python_for(releases, python) == python]
        return [dataclasses.replace(cell, python=python) for python in fitting[:_MOST_PYTHONS]]

    def _around(self, probe: Probe, cell: DraftCell, current: Release) -> Iterator[DraftCell]:
        """Yield the cell with releases ever farther from the current one, older and newer by turns."""
        releases = [release for release in probe.releases(current.name) if not release.version.is_prerelease]
        for release in _interleaved([outward(releases, current, OLDER), outward(releases, current, NEWER)]):
            nearby = cell.at(release)
            # The reporter may have built from source what has wheels for older Pythons only.
            if python := self.python_for(list(nearby.axes.values()), cell.python):
                yield dataclasses.replace(nearby, python=python)


def _quick_to_install(releases: Sequence[Release], current: Release, python: Interpreter) -> Sequence[Release]:
    """Return the releases with a wheel for a Python, if the package is compiled and older ones have one; else all."""
    no_builds = BuildPolicy(allowed=False)
    wheel = current.fit(python, no_builds).file
    with_wheels = [release for release in releases if release.fit(python, no_builds).file]
    if wheel is None or wheel.name.endswith("-any.whl") or with_wheels[:1] == [current]:
        return releases
    return with_wheels


def _behave_alike(one: Observation, other: Observation) -> bool:
    """Return whether two observations have the same failure, or else the same output."""
    if one.outcome.passed and one.run and other.run:
        return other.outcome.passed and one.run.stdout == other.run.stdout
    return one.outcome == other.outcome


def _interleaved(lists: Iterable[Sequence[T]]) -> Iterator[T]:
    """Yield the first item of each list, then the second of each, and so on."""
    for one_of_each in itertools.zip_longest(*lists):
        yield from (item for item in one_of_each if item is not None)

"""Finding a side on which the tests still pass, when the user names none."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from vbisect.blame.date_sides import name_of_day
from vbisect.blame.sides import Revision, Sides, SideSpec
from vbisect.commands.blame_sides import good_side_to_run, probe_between, two_sides
from vbisect.commands.first_run import settled
from vbisect.commands.project import ProjectReader, SetUp
from vbisect.commands.session import Session
from vbisect.errors import Inconclusive
from vbisect.execution.probe import Probe
from vbisect.index.catalog import Catalog
from vbisect.judges.observation import Observation
from vbisect.judges.tests import function_of, is_within
from vbisect.model.environment import Environment
from vbisect.suites.layout import text_of_files

_WHOLE_COMMAND = ""  # stands for a failure that is of no one test
_UNTIL_WHEELS = timedelta(days=365)  # in a Python's first months, much has to be built for it, which takes minutes
_LONG_AGO = timedelta(days=2 * 365)


@dataclass(frozen=True)
class Clues:
    """What the project's folder says of when it may have worked."""

    last_change: datetime | None = None  # its last commit, or its release
    lock: str = ""
    earlier_lock: str = ""  # as REVISION:FILE, from before its last change
    earlier: Revision | None = None  # from before the last change to its requirements


class Found(NamedTuple):
    """The two sides to search between. If there is no good one, they are the first that were tried."""

    set_up: SetUp
    good: SideSpec
    bad: SideSpec
    why_none: str = ""
    runs: tuple[Observation, Observation] | None = None  # of those two, if there is no good side


def day_of_sdist(folder: Path, catalog: Catalog) -> datetime | None:
    """Return when the release that was unpacked in a folder came out, if the folder is one and the index has it."""
    from email.parser import HeaderParser

    about = HeaderParser().parsestr(text_of_files([folder / "PKG-INFO"]))
    if not (about["Name"] and about["Version"]):
        return None
    try:
        release = catalog.release(canonicalize_name(str(about["Name"]), validate=True), str(about["Version"]))
    except ValueError:
        return None
    if release is None:
        return None
    return release.day


class GoodSideSearch:
    """Tries the lock, and then earlier and earlier days."""

    def __init__(self, session: Session, reader: ProjectReader, set_up: SetUp, oldest: datetime) -> None:
        """`oldest` is the earliest day worth trying: the one on which the Python came out."""
        self._session = session
        self._reader = reader
        self._set_up = set_up
        self._oldest = oldest
        self._bad_runs: dict[str, Observation] = {}  # by the environment's key
        self._first_run = Observation()  # the whole run that settled the set-up

    def find(self, clues: Clues, bad_day: datetime | None) -> Found:
        """Return the sides between which the most tests broke. `bad_day` is None for today."""
        if clues.lock and bad_day is None:
            if found := self._by_lock(clues):
                return found

        end = bad_day or datetime.now(UTC)
        first = self._at_least_oldest(_end_of_day(end - timedelta(days=1)))
        if clues.last_change and clues.last_change < first:
            first = self._at_least_oldest(_end_of_day(clues.last_change))
        self._settle(first, bad_day, self._installed_long_ago(end, bad_day))
        failures = self._failures_of_bad(self._sides(first, bad_day))
        if not failures:
            return self._unbroken(first, bad_day, f"the releases of {name_of_day(bad_day)}")

        if best := self._best_day(first, end, bad_day, failures):
            return Found(self._set_up, best, bad_day)
        if clues.earlier and self._cured(clues.earlier, bad_day):
            return Found(self._set_up, clues.earlier, bad_day)
        why = (
            f"it fails with the releases of every day that was tried, back to {self._oldest:%Y-%m-%d}. So the cause is"
            " the code, or something that the tests need, rather than a new release"
        )
        return self._none(first, bad_day, why)

    def _unbroken(self, first: SideSpec, bad: SideSpec, packages: str) -> Found:
        """Return that there is nothing to blame, since the tests pass with the packages that the words name."""
        python = self._sides(first, bad).bad.python.short_version
        why = f"nothing is broken on Python {python}: it passes with {packages}. `-p VERSION` tries another Python"
        return self._none(first, bad, why)

    def _none(self, first: SideSpec, bad: SideSpec, why: str) -> Found:
        """Return that there is no good side, with the runs of the first that was tried and of the bad one."""
        bad_run = self._bad_runs[self._sides(first, bad).bad.key]
        if bad_run.outcome.is_hole:
            why = f"the bad side cannot run: {bad_run.reason}"
        return Found(self._set_up, first, bad, why, (self._first_run, bad_run))

    def _by_lock(self, clues: Clues) -> Found | None:
        """Return the lock before and after its last change if that broke tests, else the lock and today; or None."""
        try:
            locked = self._settle(clues.lock, clues.lock, frozenset())
        except Inconclusive:  # it cannot be installed here
            return None
        if locked.environment is None:
            return None
        self._bad_runs[locked.environment.key] = locked
        if clues.earlier_lock and locked.outcome.failed and self._cured(clues.earlier_lock, clues.lock):
            return Found(self._set_up, clues.earlier_lock, clues.lock)
        if self._cured(clues.lock, None):
            return Found(self._set_up, clues.lock, None)
        if locked.outcome.passed:  # if today's releases cannot be installed, this raises and says why
            self._failures_of_bad(self._sides(clues.lock, None))
            return self._unbroken(clues.lock, None, f"{clues.lock}, and with today's releases")
        return None

    def _best_day(
        self, first: datetime, end: datetime, bad_day: datetime | None, failures: set[str]
    ) -> datetime | None:
        """Return the latest of the days tried on which the most of the failures are gone, or None if none ever is."""
        best = None
        most_cured = 0
        for day in (first, *self._days_before(end, 1, factor=2)):
            most_cured = len(self._cured(day, bad_day))
            if most_cured:
                best = day
                break
        if best is None:
            return None
        # What still fails may have broken earlier, or may never have passed here. Longer steps tell which.
        for day in self._days_before(end, 4 * max(1, (end - best).days), factor=4):
            if most_cured == len(failures) or day < self._oldest + _UNTIL_WHEELS:
                break
            cured = len(self._cured(day, bad_day))
            if cured > most_cured:
                best = day
                most_cured = cured
        return best

    def _days_before(self, end: datetime, days: int, *, factor: int) -> Iterator[datetime]:
        """Yield ever earlier days, from so many before the end. The last is the oldest that is worth trying."""
        while end - timedelta(days=days) > self._oldest:
            yield _end_of_day(end - timedelta(days=days))
            days *= factor
        yield self._oldest

    def _at_least_oldest(self, day: datetime) -> datetime:
        """Return the day, or the oldest that is worth trying if that is later."""
        return max(day, self._oldest)

    def _sides(self, good: SideSpec, bad: SideSpec) -> Sides:
        """Return the environments of two sides under the present set-up."""
        return two_sides(self._session, self._set_up, good, bad)

    def _settle(self, good: SideSpec, bad: SideSpec, unwanted: frozenset[str]) -> Observation:
        """Run the tests on a likely good side until their set-up is whole, and return the last run."""

        def target(set_up: SetUp) -> tuple[Environment, Probe]:
            """Return the good side of a set-up, and its probe."""
            return good_side_to_run(self._session, set_up, two_sides(self._session, set_up, good, bad))

        self._set_up, observation = settled(self._session, self._reader, self._set_up, target, unwanted)
        self._first_run = observation
        return observation

    def _installed_long_ago(self, end: datetime, bad_day: datetime | None) -> frozenset[str]:
        """Return the packages that an install once got. To add one would hide the release that dropped it."""
        try:
            return frozenset(self._sides(self._at_least_oldest(_end_of_day(end - _LONG_AGO)), bad_day).good.packages)
        except Inconclusive:
            return frozenset()

    def _failures_of_bad(self, sides: Sides) -> set[str]:
        """Return the tests that fail on the bad side, after one whole run of it."""
        if sides.bad.key not in self._bad_runs:
            self._session.runner.listener.phase(f"Running the tests as of {sides.names['bad']}")
            self._bad_runs[sides.bad.key] = probe_between(self._session, self._set_up, sides).observe(sides.bad)
        observation = self._bad_runs[sides.bad.key]
        if not observation.outcome.failed:
            return set()
        return observation.failed_tests or {_WHOLE_COMMAND}

    def _cured(self, good: SideSpec, bad: SideSpec) -> set[str]:
        """Return the failures of the bad side that the other side does not have. It runs only those tests."""
        try:
            sides = self._sides(good, bad)
        except Inconclusive:
            return set()
        failures = self._failures_of_bad(sides)
        if not failures or not sides.good.differences(sides.bad):
            return set()
        if self._first_run.environment and self._first_run.environment.key == sides.good.key:
            return failures - _still_failing(failures, self._first_run)

        self._session.runner.listener.phase(f"Looking for a day when it passed: {sides.names['good']}")
        probe = probe_between(self._session, self._set_up, sides)
        if _WHOLE_COMMAND not in failures:
            probe = probe.selecting(map(function_of, failures))
        return failures - _still_failing(failures, probe.observe(sides.good))


def _still_failing(failures: set[str], observation: Observation) -> set[str]:
    """Return those of the failures that another environment has too, or may have."""
    if observation.outcome.passed:
        return set()
    results = None
    if observation.run:
        results = observation.run.tests
    if _WHOLE_COMMAND in failures and results and results.errors and results.is_complete:
        return set()  # the command no longer dies, and its failed tests can be set aside
    if _WHOLE_COMMAND in failures or not (results and results.is_complete):
        return failures
    return {node for node in failures if any(is_within(node, failed) for failed in results.errors)}


def _end_of_day(moment: datetime) -> datetime:
    """Return the last second of a moment's day in UTC, so that the same command finds its resolution again."""
    return moment.astimezone(UTC).replace(hour=23, minute=59, second=59, microsecond=0)

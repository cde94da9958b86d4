"""One cause of a failure: the packages that make it, narrowed to their releases.

A leader is a culprit whose releases are searched. A follower is one that another culprit pins exactly, so that it
cannot move alone. The closure of a package is all that must change with it, itself included.
"""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace
from packaging.version import Version

from vbisect.bisection.attribution import Attribution, attribute, moves_between
from vbisect.bisection.matrix_search import SearchResult, investigate
from vbisect.bisection.scanning import bracketed, narrowed_culprit
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation, alike
from vbisect.model.environment import Environment
from vbisect.model.findings import Boundary, Culprit
from vbisect.model.matrix import MOST_CELLS, PYTHON, PackageAxis
from vbisect.model.modules import package_of
from vbisect.model.options import Effort
from vbisect.model.release import day_of_release
from vbisect.model.requirement import in_force
from vbisect.planning.plan import Plan
from vbisect.search.swaps import Names

_MOST_AXES = 3
_INSTALLED_MODULE = re.compile(r"<site-packages>[/\\](\w+)")


class ReleaseSearch(NamedTuple):
    """How to search the releases of a cause's packages."""

    plan: Callable[[tuple[PackageAxis, ...], Environment], Plan]  # of some axes, with all else held
    effort: Effort


@dataclass(frozen=True)
class Cause:
    """One change that makes the repro fail."""

    culprits: tuple[Culprit, ...]
    moved: Names  # the culprits, with all that they drag along
    failure: Observation  # of the good side with just those changed
    releases: SearchResult | None = None  # the search of their releases

    @property
    def proven(self) -> bool:
        """Return whether every culprit was seen to matter, and does not merely differ."""
        return all(culprit.attributed for culprit in self.culprits)

    def nearest_sides(self) -> tuple[Observation, Observation] | None:
        """Return the observations of a culprit's neighbouring releases, the good one first, if they were searched."""
        if self.releases is None:
            return None
        search = self.releases.search
        for edge in search.state.edges:
            for good, bad in itertools.permutations(search.sides(edge)):
                for culprit in self.culprits:
                    versions = (good.packages.get(culprit.name), bad.packages.get(culprit.name))
                    if versions == (culprit.before, culprit.after):
                        return good, bad
        return None


def narrow_cause(
    probe: Probe, good: Observation, bad: Observation, releases: ReleaseSearch, earlier: Collection[str] = ()
) -> Iterator[Cause]:
    """Yield one cause repeatedly, each time more exact: first its packages, then their releases.

    `earlier` are the packages that other causes have named.
    """
    start = good.environment
    end = bad.environment
    assert start and end
    blamed = attribute(probe, good, bad, likely=_named_in_error(bad) or earlier)
    alone = _failing_alone(probe, blamed, [culprit.name for culprit in blamed.culprits], start, end)
    if alone:
        yield from narrow_cause(probe, good, alone, releases)
        return

    failing = end
    closures: Mapping[str, Names] = {}
    if blamed.proven and start.python == end.python:
        failing = start.with_packages_from(end, blamed.moved)
        closures = moves_between(probe, start, end)
    suspects = tuple(_with_candidates(probe, culprit, failing, proven=blamed.proven) for culprit in blamed.culprits)
    cause = Cause(suspects, blamed.moved, probe.observe(failing))
    yield cause

    for search in _search_releases(probe, cause, failing, releases):
        culprits = _without_companions(_with_releases(suspects, search), search, cause.failure, closures)
        cause = dataclasses.replace(cause, culprits=culprits, releases=search)
        yield cause

    # If no release of the culprits passes, the fault may lie with a package that they bring.
    if cause.releases and all(boundary.change == "changes" for boundary in cause.releases.boundaries):
        alone = _failing_alone(probe, blamed, sorted(blamed.moved), start, end)
        if alone:
            yield from narrow_cause(probe, good, alone, releases)
            return
    if cause.proven:
        exact = _narrow_unsearched(probe, cause, failing)
        yield dataclasses.replace(cause, culprits=_without_followers(probe, exact, failing))


def _named_in_error(failing: Observation) -> set[str]:
    """Return the packages whose files the message of a failure names."""
    modules = _INSTALLED_MODULE.findall(failing.message)
    return {package_of(module) for module in modules}.intersection(failing.packages)


def _narrow_unsearched(probe: Probe, cause: Cause, failing: Environment) -> list[Culprit]:
    """Return the cause's culprits, with those that its search of releases left out narrowed one by one."""
    searched: set[str] = set()
    if cause.releases:
        searched.update(cause.releases.plan.axes)
        for boundary in cause.releases.boundaries:
            searched.update(culprit.name for culprit in boundary.culprits)
    if _leaders(probe, cause.culprits, failing):  # then their followers have no release of their own to find
        searched |= _followers(probe, cause.culprits, failing)
    culprits = []
    for culprit in cause.culprits:
        if culprit.name not in searched:
            culprit = narrowed_culprit(probe, failing, culprit)
        culprits.append(culprit)
    return culprits


def _with_candidates(probe: Probe, culprit: Culprit, failing: Environment, *, proven: bool) -> Culprit:
    """Return the culprit with the releases between its two versions, if it is from the index."""
    if all(wheel.name != culprit.name for wheel in failing.wheels):
        culprit = bracketed(probe, culprit, failing.python)
    return replace(culprit, attributed=proven)


def _failing_alone(
    probe: Probe, blamed: Attribution, names: Sequence[str], start: Environment, end: Environment
) -> Observation | None:
    """Return the failure of one of those packages that breaks it unaided. The others may only have reworded it."""
    if not blamed.proven or start.python != end.python:
        return None
    closures = moves_between(probe, start, end)
    smaller_changes = [closures[name] for name in names if closures[name] < blamed.moved]
    for part in dict.fromkeys(smaller_changes):
        observation = probe.confirm(start.with_packages_from(end, part))
        if observation.outcome.failed and observation.is_wanted_failure:
            return observation
    return None


def _search_releases(
    probe: Probe, cause: Cause, failing: Environment, releases: ReleaseSearch
) -> Iterator[SearchResult]:
    """Yield the search of the culprits' releases as it grows, from the good ones to the newest, with all else held."""
    leaders = _leaders(probe, cause.culprits, failing)[:_MOST_AXES]
    while math.prod(len(probe.releases(leader.name)) for leader in leaders) > MOST_CELLS:
        leaders.pop()
    if not leaders:
        return
    plan = releases.plan(tuple(map(_axis_of, leaders)), failing)
    good_cell = tuple(plan.axes[leader.name].index(leader.before or "") for leader in leaders)
    bad_cell = tuple(plan.axes[leader.name].index(leader.after or "") for leader in leaders)
    first = [cell for cell in (good_cell, bad_cell) if not plan.hole_at(cell)]
    for search in investigate(probe, plan, releases.effort, first):
        # There may be none in the end too, if the resolver had to mend a set that broke its own requirements.
        if search.boundaries:
            yield search


def _axis_of(culprit: Culprit) -> PackageAxis:
    """Return an axis from the older of the culprit's two versions to the newest release."""
    low, high = sorted([culprit.before or "", culprit.after or ""], key=Version)
    return PackageAxis(culprit.name, (low, high, f">={Version(low).public}"))


def _with_releases(culprits: Sequence[Culprit], search: SearchResult) -> tuple[Culprit, ...]:
    """Return the culprits, each narrowed to the releases at which the search saw the change."""
    leaders = {
        culprit.name: _at_nearest_boundary(culprit, search) for culprit in culprits if culprit.name in search.plan.axes
    }
    followers: dict[str, Culprit] = {}
    for boundary in search.boundaries:
        leader = leaders.get(boundary.axis)
        versions = (boundary.before[boundary.axis], boundary.after[boundary.axis])
        if boundary.attributed and leader and versions == (leader.before, leader.after):
            for follower in reversed(boundary.culprits):
                followers[follower.name] = replace(follower, attributed=True, tests=())
    exact = [leaders.get(culprit.name) or followers.get(culprit.name, culprit) for culprit in culprits]
    # One that merely differed is cleared if its releases made no difference.
    return tuple(culprit for culprit in exact if culprit.attributed or culprit.name not in search.plan.axes)


def _without_companions(
    culprits: Sequence[Culprit], search: SearchResult, failure: Observation, closures: Mapping[str, Names]
) -> tuple[Culprit, ...]:
    """Return the culprits less those that only had to move to let another in, as a plugin that caps its host."""
    decisive = _decisive_packages(search, failure)
    decisive_closures = {closures[name] for name in decisive if name in closures}
    kept = []
    for culprit in culprits:
        is_companion = culprit.name not in decisive and closures.get(culprit.name) in decisive_closures
        if not is_companion:
            kept.append(culprit)
    return tuple(kept)


def _decisive_packages(search: SearchResult, failure: Observation) -> set[str]:
    """Return the packages whose change was seen to turn a pass into the failure; failing that, into any failure."""
    of_this_failure: set[str] = set()
    of_any_failure: set[str] = set()
    for edge, boundary in zip(search.search.state.edges, search.boundaries):
        if boundary.change == "changes" or not boundary.attributed:
            continue
        names = {culprit.name for culprit in boundary.culprits}
        of_any_failure |= names
        if any(alike(side, failure) for side in search.search.sides(edge)):
            of_this_failure |= names
    return of_this_failure or of_any_failure


def _requirements_of(probe: Probe, culprits: Sequence[Culprit], failing: Environment) -> list[tuple[str, str]]:
    """Return the name and the specifier of each requirement that the culprits declare."""
    declared = probe.declared(failing)
    texts: list[str] = []
    for culprit in culprits:
        if culprit.name in declared:
            texts += declared[culprit.name].requires
    return [(need.name, str(need.specifier)) for need in in_force(texts, failing.python)]


def _followers(probe: Probe, culprits: Sequence[Culprit], failing: Environment) -> set[str]:
    """Return the packages that a culprit pins exactly, such as its compiled core."""
    return {name for name, specifier in _requirements_of(probe, culprits, failing) if "==" in specifier}


def _without_followers(probe: Probe, culprits: Sequence[Culprit], failing: Environment) -> tuple[Culprit, ...]:
    """Return the culprits less those that only follow another. That one says what it brings."""
    followers = _followers(probe, culprits, failing)
    leaders = _leaders(probe, culprits, failing)
    brought = [f"{culprit.name} {culprit.after}" for culprit in culprits if culprit.name in followers]
    if not (leaders and brought):
        return tuple(culprits)
    kept = []
    for culprit in culprits:
        if culprit is leaders[0]:
            kept.append(replace(culprit, summary=f"which brings {', '.join(brought)}"))
        elif culprit.name not in followers:
            kept.append(culprit)
    return tuple(kept)


def _leaders(probe: Probe, culprits: Sequence[Culprit], failing: Environment) -> list[Culprit]:
    """Return the culprits that have releases to bisect. A host comes before its plugins, which may be many."""
    unsearchable = {PYTHON, *(wheel.name for wheel in failing.wheels), *_followers(probe, culprits, failing)}
    leaders = []
    for culprit in culprits:
        if not culprit.after or culprit.name in unsearchable:
            continue
        if any(release.label == culprit.before for release in probe.releases(culprit.name)):
            leaders.append(culprit)
    required = {name for name, _ in _requirements_of(probe, culprits, failing)}
    return sorted(leaders, key=lambda leader: leader.name not in required)


def _at_nearest_boundary(culprit: Culprit, search: SearchResult) -> Culprit:
    """Return the culprit at the boundary between its two versions that is nearest to the bad one."""
    name = culprit.name
    good_version = Version(culprit.before or "")
    bad_version = Version(culprit.after or "")
    low, high = sorted([good_version, bad_version])
    on_axis = [boundary for boundary in search.boundaries if boundary.axis == name]
    between = [boundary for boundary in on_axis if low < Version(boundary.after[name]) <= high]
    if not between:
        return culprit

    if good_version < bad_version:
        boundary = _preferring("breaks", between)[-1]
        last_good = boundary.before[name]
        first_bad = boundary.after[name]
        recovers = _first_recovery(name, on_axis, bad_version)
    else:  # a downgrade, which crosses the boundary backwards
        boundary = _preferring("recovers", between)[0]
        last_good = boundary.after[name]
        first_bad = boundary.before[name]
        recovers = ""
    return replace(
        culprit,
        before=last_good,
        after=first_bad,
        candidates=boundary.holes,
        attributed=True,
        summary="",
        released=day_of_release(search.plan.releases[name], first_bad),
        recovers=recovers,
    )


def _preferring(change: str, boundaries: list[Boundary]) -> list[Boundary]:
    """Return the boundaries with that kind of change, or all of them if none has it."""
    return [boundary for boundary in boundaries if boundary.change == change] or boundaries


def _first_recovery(name: str, boundaries: Sequence[Boundary], bad_version: Version) -> str:
    """Return the first release after the bad one with which the repro passes again, or an empty string."""
    for boundary in boundaries:
        if boundary.change == "recovers" and Version(boundary.after[name]) > bad_version:
            return boundary.after[name]
    return ""

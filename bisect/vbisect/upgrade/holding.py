"""From a start that passes and a target that fails, to the newest environment between them that passes.

A *hold* keeps a package at or below a version. Each culprit gets one, and each hold is then raised as far as it goes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace
from packaging.version import Version

from vbisect.bisection.ends import check_ends, newly_red_ends
from vbisect.blame.causes import CauseAnalysis, find_causes
from vbisect.blame.narrowing import Cause, ReleaseSearch
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation
from vbisect.judges.tests import function_of
from vbisect.model.environment import Environment
from vbisect.model.findings import Culprit
from vbisect.model.release import offered
from vbisect.model.request import Request
from vbisect.model.requirement import pin
from vbisect.upgrade.culprits import culprit_in
from vbisect.upgrade.requests import at_least, at_most, dependents_of, request_like

_MOST_ROUNDS = 5

Holds = dict[str, str]  # the highest version of each package that is held back


class Stop(NamedTuple):
    """A package that stays back: the run that passes with it, and the one that fails with its next release."""

    culprit: Culprit
    probe: Probe  # which runs the tests that it breaks
    passing: Observation
    failing: Observation


@dataclass(frozen=True)
class Advance:
    """How far an upgrade has got."""

    probe: Probe  # which excuses the tests that fail at the start too
    reached: Observation | None = None  # of the newest environment that was seen to pass as a whole
    culprits: tuple[Culprit, ...] = ()  # one for each package that stays back
    inconclusive: str = ""
    stops: tuple[Stop, ...] = ()


def advance(
    probe: Probe, start: Environment, target: Environment, wanted: Sequence[str], releases: ReleaseSearch
) -> Iterator[Advance]:
    """Yield what is known each time that it grows. `wanted` are the project's own requirements."""
    request = request_like(probe, target, wanted).adding(constraints=at_most(target.from_index))
    holds: Holds = {}
    causes: list[Cause] = []
    latest = probe.confirm(target)
    for _ in range(_MOST_ROUNDS):
        if latest.outcome.passed or not latest.environment:
            break
        ends = newly_red_ends(probe, start, latest.environment) or check_ends(probe, start, latest.environment)
        if ends.inconclusive:
            yield Advance(probe, inconclusive=_in_words_of_an_upgrade(ends.inconclusive))
            return
        probe = probe.with_passes(ends.passes)
        analysis = CauseAnalysis()
        for analysis in find_causes(probe, ends, releases, tries_looser_pins=False):
            yield Advance(probe, culprits=_culprits_in([*causes, *analysis.causes]))
        probe = probe.excusing({*probe.repro.excused, *analysis.set_aside})
        causes += analysis.causes
        holds = _holds_against(probe, causes, start, target)
        probe.listener.phase("Trying all other upgrades together")
        latest = probe.confirm(_holding(request, target, holds))
    if not latest.outcome.passed:
        why = f"with the culprits held back it still does not pass: {latest.message or latest.reason}"
        yield Advance(probe, culprits=_culprits_in(causes), inconclusive=why)
        return
    yield _with_holds_raised(probe, _Holding(request, target, causes), holds, latest)


@dataclass(frozen=True)
class _Holding:
    """What stays the same while holds are raised."""

    request: Request  # for the target
    target: Environment
    causes: Sequence[Cause]


def _holding(request: Request, target: Environment, holds: Mapping[str, str]) -> Request | Environment:
    """Return the target with those holds."""
    if not holds:
        return target
    return request.adding(constraints=at_most(holds))


def _holds_against(probe: Probe, causes: Sequence[Cause], start: Environment, target: Environment) -> Holds:
    """Return the holds that keep every cause out. For a package that came or went, they are on what requires it."""
    holds: Holds = {}
    for culprit in _culprits_in(causes):
        if culprit.before and culprit.after:
            versions = {culprit.name: culprit.before}
        elif culprit.after:
            versions = _versions_of_parents(probe, culprit.name, target, start)
        else:
            versions = _versions_of_parents(probe, culprit.name, start, start)
        for name, version in versions.items():
            holds[name] = min(version, holds.get(name, version), key=Version)
    return holds


def _versions_of_parents(probe: Probe, name: str, environment: Environment, start: Environment) -> Holds:
    """Return the start's versions of the nearest packages that bring one into an environment."""
    dependents = dependents_of(probe, environment)
    versions = {}
    seen = {name}
    waiting = [name]
    while waiting:
        for parent in dependents.get(waiting.pop(), set()) - seen:
            seen.add(parent)
            if parent in start.from_index:
                versions[parent] = start.packages[parent]
            else:
                waiting.append(parent)
    return versions


def _with_holds_raised(probe: Probe, holding: _Holding, holds: Holds, reached: Observation) -> Advance:
    """Return the advance once no hold can be raised, with the release that stops each package as its culprit."""
    tests = {function_of(node) for culprit in _culprits_in(holding.causes) for node in culprit.tests}
    holds = dict(holds)
    stops: dict[str, Observation] = {}
    waiting = list(holds)
    while waiting:
        name = waiting.pop(0)
        probe.listener.phase(f"Trying later releases of {name}")
        further, stop = _furthest(probe, probe.selecting(tests), holding, holds, name, reached)
        if further is not reached:
            waiting += [other for other in stops if other not in waiting]  # they may get further beside this one
            reached = further
        stops.pop(name, None)
        if stop:
            holds[name] = reached.packages[name]
            stops[name] = stop
        else:
            del holds[name]
    culprits = tuple(_culprit(probe, name, reached, stop, holding.causes) for name, stop in stops.items())
    evidence = [Stop(culprit, probe.selecting(tests), reached, stops[culprit.name]) for culprit in culprits]
    return Advance(probe, reached, culprits, stops=tuple(evidence))


def _furthest(
    probe: Probe, short: Probe, holding: _Holding, holds: Holds, name: str, reached: Observation
) -> tuple[Observation, Observation | None]:
    """Return the run with one package as far forward as it passes, and the failing run of its next release, if any.

    `short` runs only the tests that some upgrade broke.
    """
    assert reached.environment
    others = {other: version for other, version in holds.items() if other != name}
    floors = at_least({other: reached.packages[other] for other in others if other in reached.packages})
    request = holding.request.adding(constraints=[*at_most(others), *floors])
    later = _later_releases(probe, name, reached.environment, holding.target)
    requests = [request.adding([pin(name, label)]) for label in later]

    def attempt(position: int) -> Observation:
        """Return how one of the later releases does. Only the whole suite can show that it passes."""
        observation = short.observe(requests[position])
        if observation.outcome.failed:
            return observation
        return probe.confirm(requests[position])

    stop = None
    low = -1  # the highest release that was seen to pass
    high = len(later)  # the lowest that was seen not to
    first_guesses = [high - 1, 0]  # a later release may have mended it, but most often the very next one fails
    while high - low > 1:
        middle = (low + high) // 2
        if first_guesses:
            middle = first_guesses.pop(0)
        observation = attempt(middle)
        if observation.outcome.passed:
            low = middle
            reached = observation
            continue
        high = middle
        if observation.outcome.failed:
            stop = observation
    return reached, stop


def _later_releases(probe: Probe, name: str, reached: Environment, target: Environment) -> list[str]:
    """Return a package's releases after the one that was reached, up to that of the target."""
    if name not in reached.packages or name not in target.packages:
        return []
    current = Version(reached.packages[name])
    last = Version(target.packages[name])
    if current >= last:
        return []
    releases = offered(probe.installable(name, target.python))
    return [*(release.label for release in releases if current < release.version < last), target.packages[name]]


def _culprit(probe: Probe, name: str, reached: Observation, stop: Observation, causes: Sequence[Cause]) -> Culprit:
    """Return the culprit for a package that stays back, from the failing run of its next release."""
    culprit = culprit_in(probe, name, reached.packages[name], stop)
    partners = []
    for cause in causes:
        names = [other.name for other in cause.culprits]
        if name in names and cause.proven:
            partners += [other for other in names if other != name and other in stop.packages]
    summary = ""
    if partners:
        summary = "beside " + " and ".join(f"{other} {stop.packages[other]}" for other in dict.fromkeys(partners))
    return replace(culprit, attributed=True, summary=summary)


def _culprits_in(causes: Sequence[Cause]) -> tuple[Culprit, ...]:
    """Return the culprits of all the causes."""
    return tuple(culprit for cause in causes for culprit in cause.culprits)


def _in_words_of_an_upgrade(why: str) -> str:
    """Return a reason that speaks of a good and a bad side as one that speaks of before and after the upgrade."""
    return why.replace("the good side", "what is installed now").replace("the bad side", "the upgrade")

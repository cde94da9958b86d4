"""From two ends to every cause between them. One may hide another, so it pins those that it has, and looks again."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace
from packaging.version import Version

from vbisect.inquiry.advice import keep_at
from vbisect.inquiry.attribution import Attribution, attribute, moves_between
from vbisect.inquiry.ends import Ends, check_ends
from vbisect.inquiry.matrix_search import Searched, investigate
from vbisect.inquiry.scanning import bracketed, narrowed_culprit
from vbisect.inquiry.trials import Pins
from vbisect.judges.observation import Observation
from vbisect.judges.signatures import normalize
from vbisect.judges.tests import Tests
from vbisect.model.environment import Environment
from vbisect.model.findings import Culprit, Trial
from vbisect.model.matrix import MOST_CELLS, PYTHON, Needs, PackageAxis
from vbisect.model.narrowing import combined
from vbisect.model.options import Effort
from vbisect.model.outcome import FAILURES
from vbisect.model.request import Request
from vbisect.model.requirement import in_force, parsed
from vbisect.planning.plan import Plan
from vbisect.probe import Probe
from vbisect.search.repeats import confirming_runs
from vbisect.search.swaps import Names

_MOST_CAUSES = 25
_MOST_AXES = 3
_FEW_TESTS = 20


class ReleaseSearch(NamedTuple):
    plan: Callable[[tuple[PackageAxis, ...], Environment], Plan]  # of some axes, with all else held
    effort: Effort


@dataclass(frozen=True)
class Cause:
    culprits: tuple[Culprit, ...]
    moved: Names  # with all that they drag along
    failure: Observation  # with just those
    releases: Searched | None = None  # the search of their releases

    @property
    def proven(self) -> bool:
        return all(culprit.attributed for culprit in self.culprits)


@dataclass(frozen=True)
class Inquest:
    causes: tuple[Cause, ...] = ()
    set_aside: frozenset[str] = frozenset()  # tests that fail, or may, on the good side
    advice: tuple[Pins, ...] = ()
    trials: tuple[Trial, ...] = ()
    remains: str = ""  # a failure that the pins leave


def setting_aside(probe: Probe, good: Environment) -> tuple[Probe, frozenset[str]]:
    """A probe for which tests that fail on the good side do not count."""
    seen = probe.observe(good)
    results = seen.run and seen.run.tests
    if probe.repro.compare or not (results and results.outcomes and results.passed):
        return probe, frozenset()
    red = frozenset(probe.observe(good, confirming_runs(seen.tally.seconds)).red)
    return probe.judging(Tests(probe.judge, red)), red


def inquire(probe: Probe, ends: Ends, set_aside: frozenset[str], releases: ReleaseSearch) -> Iterator[Inquest]:
    good, bad, rest, found = ends.good.environment, ends.bad.environment, ends.bad, Inquest(set_aside=set_aside)
    assert good and bad
    tried, pins = set[str](), None
    while (
        rest.environment
        and rest.outcome.failed
        and rest.environment.key not in tried
        and len(found.causes) < _MOST_CAUSES
    ):
        tried.add(rest.environment.key)
        for step in _causes_of(probe, ends.good, rest, found, releases):
            yield (found := step)
        probe = _without(probe, found.set_aside)
        if not found.causes or not all(cause.proven for cause in found.causes):
            yield dataclasses.replace(found, advice=next((c.releases.advice for c in found.causes if c.releases), ()))
            return
        probe.listener.phase("Trying the pins")
        pins = _caps(probe, found.causes)
        if not pins or (rest := probe.test(_pinned(bad, pins))).outcome.is_hole:
            if good.python != bad.python:
                break
            undone = bad.mixed(good, frozenset[str]().union(*(cause.moved for cause in found.causes)))
            found, rest = dataclasses.replace(found, trials=()), probe.test(undone)
        else:
            found = dataclasses.replace(found, trials=(_trial(pins, rest),))
    offers = found.causes[0].releases.advice if len(found.causes) == 1 and found.causes[0].releases else ()
    trials = [*found.trials, *(_trial(each, probe.test(_pinned(bad, each))) for each in offers if each != pins)]
    passing = [trial.requirements for trial in trials if trial.outcome == "pass"]
    untested = (
        [] if trials and any(trial.outcome in FAILURES for trial in trials) else list(offers or filter(None, [pins]))
    )
    advice = [each for each in offers if each in passing] or passing or untested
    remains = rest.message if rest.outcome.failed and found.trials and not passing else ""
    yield dataclasses.replace(found, advice=tuple(advice), trials=tuple(trials), remains=remains)


def _causes_of(
    probe: Probe, good: Observation, bad: Observation, found: Inquest, releases: ReleaseSearch
) -> Iterator[Inquest]:
    """With a test suite, test by test. Each runs the same few red tests, so that they share their runs."""
    assert good.environment and bad.environment
    if (
        not isinstance(judge := probe.judge, Tests)
        or not (red := sorted(judge.counted(bad.red)))
        or bad.outcome.kind != "fail"
    ):
        for cause in _cause(probe, good, bad, releases):
            yield dataclasses.replace(found, causes=(*found.causes, cause))
        return
    red.sort(key=lambda node: "::" in node)  # an error in collection says most
    errors = {node: text for run in bad.runs if run.tests for node, text in run.tests.errors.items()}
    everything = tuple(red)
    while red and len(found.causes) < _MOST_CAUSES:
        test = red.pop(0)
        alike_once = {normalize(errors[node]): node for node in reversed(everything)}.values()
        few = everything if len(everything) <= _FEW_TESTS else tuple(sorted({test, *sorted(alike_once)[:_FEW_TESTS]}))
        for tests in (few, ()):  # it may fail, or pass, only after others
            focus = probe.judging(dataclasses.replace(judge, only=test), tests=tests)
            if not (ends := check_ends(focus, good.environment, bad.environment)).trouble:
                break
        if ends.trouble:
            yield (found := dataclasses.replace(found, set_aside=found.set_aside | {test}))
            continue
        for cause in _cause(focus.repeating(ends.passes), ends.good, ends.bad, releases):
            yield dataclasses.replace(found, causes=(*found.causes, cause))
        # The release is to blame for the tests that are red with it, and were not with the one before.
        sides = _nearest_sides(cause) or (ends.good, cause.failure)
        wider = probe.judging(judge, tests=tests and everything)
        before, after = (
            seen.red for seen in wider.each(wider.observe, filter(None, (side.environment for side in sides)))
        )
        broken = (test, *(each for each in red if each in after - before))
        red = [each for each in red if each not in broken]
        named = tuple(replace(each, tests=broken, signature=sides[1].message) for each in cause.culprits)
        yield (found := dataclasses.replace(found, causes=(*found.causes, dataclasses.replace(cause, culprits=named))))


def _cause(probe: Probe, good: Observation, bad: Observation, releases: ReleaseSearch) -> Iterator[Cause]:
    """Ever more exact."""
    start, end = good.environment, bad.environment
    assert start and end
    blamed = attribute(probe, good, bad)
    if alone := _failing_alone(probe, blamed, [each.name for each in blamed.culprits], start, end):
        yield from _cause(probe, good, alone, releases)
        return
    failing = start.mixed(end, blamed.moved) if blamed.proven and start.python == end.python else end
    local = {wheel.name for wheel in failing.wheels}
    culprits = [each if each.name in local else bracketed(probe, each, failing.python) for each in blamed.culprits]
    marked = tuple(replace(each, attributed=blamed.proven) for each in culprits)
    yield (cause := Cause(marked, blamed.moved, probe.observe(failing)))
    done = set[str]()
    for fine in _search_releases(probe, cause, failing, releases):
        done = {*fine.plan.axes, *(each.name for boundary in fine.boundaries for each in boundary.culprits)}
        yield (cause := dataclasses.replace(cause, culprits=_with_releases(marked, fine), releases=fine))
    # If no release of the culprits passes, the fault may lie with a package that they bring.
    is_never_well = cause.releases and all(each.change == "changes" for each in cause.releases.boundaries)
    if is_never_well and (alone := _failing_alone(probe, blamed, sorted(blamed.moved), start, end)):
        yield from _cause(probe, good, alone, releases)
    elif cause.proven:
        rest = (each if each.name in done else narrowed_culprit(probe, failing, each) for each in cause.culprits)
        yield dataclasses.replace(cause, culprits=_marking_followers(probe, tuple(rest), failing))


def _failing_alone(
    probe: Probe, blamed: Attribution, names: Sequence[str], start: Environment, end: Environment
) -> Observation | None:
    """One of those packages that breaks it unaided. The others may only have reworded its failure."""
    if not blamed.proven or start.python != end.python:
        return None
    closures = moves_between(probe, start, end)
    parts = dict.fromkeys(closures[name] for name in names if closures[name] < blamed.moved)
    tried = (probe.test(start.mixed(end, part)) for part in parts)
    return next((seen for seen in tried if seen.outcome.failed and seen.sought), None)


def _search_releases(probe: Probe, cause: Cause, failing: Environment, releases: ReleaseSearch) -> Iterator[Searched]:
    """From the good release to the newest, with all else held still."""
    leaders = _leaders(probe, cause.culprits, failing)[:_MOST_AXES]
    while math.prod(len(probe.releases(each.name)) for each in leaders) > MOST_CELLS:
        leaders.pop()
    if not leaders:
        return
    spans = {each.name: sorted([each.before or "", each.after or ""], key=Version) for each in leaders}
    axes = tuple(PackageAxis(name, (low, high, f">={Version(low).public}")) for name, (low, high) in spans.items())
    plan, effort = releases.plan(axes, failing), releases.effort
    cells = [
        tuple(plan.axes[each.name].index(version or "") for each, version in zip(leaders, versions))
        for versions in ([each.before for each in leaders], [each.after for each in leaders])
    ]
    searches = investigate(probe, plan, effort, [cell for cell in cells if not plan.hole_at(cell)])
    # There may be none in the end too, if the resolver had to mend a set that broke its own requirements.
    yield from (fine for fine in searches if fine.boundaries)


def _with_releases(culprits: Sequence[Culprit], fine: Searched) -> tuple[Culprit, ...]:
    leaders = {c.name: _refined(c, fine) for c in culprits if c.name in fine.plan.axes}
    turns = [
        b
        for b in fine.boundaries
        if b.attributed and (c := leaders.get(b.axis)) and (b.before[b.axis], b.after[b.axis]) == (c.before, c.after)
    ]
    followers = {c.name: replace(c, attributed=True, tests=()) for b in turns for c in reversed(b.culprits)}
    exact = [leaders.get(c.name) or followers.get(c.name, c) for c in culprits]
    # One that merely differed is cleared if its releases made no difference.
    return tuple(each for each in exact if each.attributed or each.name not in fine.plan.axes)


def _nearest_sides(cause: Cause) -> tuple[Observation, Observation] | None:
    """The neighbouring releases, the good one first."""
    for edge in cause.releases.search.state.edges if cause.releases else ():
        assert cause.releases
        for one, other in itertools.permutations(cause.releases.search.sides(edge)):
            if any(
                (one.packages.get(c.name), other.packages.get(c.name)) == (c.before, c.after) for c in cause.culprits
            ):
                return one, other
    return None


def _without(probe: Probe, tests: frozenset[str]) -> Probe:
    return probe.judging(dataclasses.replace(probe.judge, set_aside=tests)) if isinstance(probe.judge, Tests) else probe


def _caps(probe: Probe, causes: Iterable[Cause]) -> Pins | None:
    """None if a culprit cannot be pinned."""
    culprits = [each for cause in causes for each in cause.culprits]
    if not all(each.before and each.name != PYTHON and each.before != each.after for each in culprits):
        return None
    return combined(keep_at(probe, c.name, c.before or "", c.after) if c.after else c.name for c in culprits)


def _pinned(bad: Environment, pins: Pins) -> Request:
    return Request.like(bad, Needs()).choosing(pins)


def _trial(pins: Pins, seen: Observation) -> Trial:
    versions = {name: seen.packages[name] for name in (parsed(text).name for text in pins) if name in seen.packages}
    python, passed = seen.environment.python.version if seen.environment else "", seen.run and seen.run.tests
    return Trial(pins, python, versions, seen.outcome.kind, seen.message or seen.reason, passed.passed if passed else 0)


def _followers(probe: Probe, culprits: Sequence[Culprit], failing: Environment) -> set[str]:
    """Packages that a culprit pins exactly, such as its compiled core."""
    declared = probe.declared(failing)
    requires = [text for each in culprits if each.name in declared for text in declared[each.name].requires]
    return {need.name for need in in_force(requires, failing.python) if "==" in str(need.specifier)}


def _marking_followers(probe: Probe, culprits: tuple[Culprit, ...], failing: Environment) -> tuple[Culprit, ...]:
    names, leader = _followers(probe, culprits, failing), next(iter(_leaders(probe, culprits, failing)), None)
    return tuple(
        replace(each, summary=f"which moves with {leader.name}", candidates=())
        if leader and each.name in names
        else each
        for each in culprits
    )


def _leaders(probe: Probe, culprits: Sequence[Culprit], failing: Environment) -> list[Culprit]:
    """Culprits with releases to bisect."""
    followers = _followers(probe, culprits, failing)
    local = {PYTHON, *(wheel.name for wheel in failing.wheels)}
    moved = [each for each in culprits if each.after and each.name not in followers | local]
    return [each for each in moved if any(release.label == each.before for release in probe.releases(each.name))]


def _refined(culprit: Culprit, fine: Searched) -> Culprit:
    name, old, new = culprit.name, Version(culprit.before or ""), Version(culprit.after or "")
    own = [b for b in fine.boundaries if b.axis == name]
    inside = [b for b in own if min(old, new) < Version(b.after[name]) <= max(old, new)]
    wanted = [b for b in inside if b.change == ("breaks" if old < new else "recovers")] or inside
    if not wanted:
        return culprit
    boundary = wanted[-1] if old < new else wanted[0]
    good, bad = sorted([boundary.before[name], boundary.after[name]], key=Version, reverse=old > new)
    uploaded = next(release.uploaded for release in fine.plan.releases[name] if release.label == bad)
    later = [b.after[name] for b in own if b.change == "recovers" and Version(b.after[name]) > new]
    released, recovers = f"{uploaded:%Y-%m-%d}" if uploaded else "", later[0] if later and old < new else ""
    exact = replace(culprit, before=good, after=bad, candidates=boundary.holes, attributed=True, summary="")
    return replace(exact, released=released, recovers=recovers)

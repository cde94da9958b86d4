"""Small searches that other jobs build on."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from packaging.version import Version

from vbisect.errors import Stopped
from vbisect.jobs.investigation import Investigation
from vbisect.lab import Lab
from vbisect.model.environment import Environment, Request
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Release
from vbisect.model.repro import Repro
from vbisect.model.requirement import parsed, pin
from vbisect.outcomes.observation import Observation
from vbisect.search import repeats
from vbisect.search.grid import Cell
from vbisect.search.steps import Effort, Strategy
from vbisect.search.terrain import Terrain


def passes_needed(lab: Lab, repro: Repro, failing: Observation, repeat: int) -> int:
    """Run a failing environment until its rate is known. Returns the passes in a row that rule its bug out."""
    environment = failing.environment
    assert environment
    seen = lab.observe(environment, repro, repeats.confirming_runs(failing.tally.seconds))
    while seen.tally.flaky and seen.tally.failures < repeats.FAILURES_FOR_A_RATE and len(seen.runs) < repeats.MOST_RUNS:
        seen = lab.observe(environment, repro, len(seen.runs) + 1)
    rate = repeats.Rate.of([seen.tally], repeat)
    return max(repeat, rate.passes_needed(lab.options.confidence) if rate.failures else 1)


def installable(lab: Lab, name: str, python: Interpreter, also: Sequence[str] = ()) -> list[Release]:
    """Final releases that this Python can have, and the versions in `also` whatever they are."""
    wanted = set(map(Version, also))
    return [
        release
        for release in lab.catalog.releases(name)
        if release.version in wanted
        or (not release.version.is_prerelease and release.fit(python, lab.settings.policy).file)
    ]


def holding(
    held: Environment, pins: Sequence[str], requirements: Sequence[str] = (), constraints: Sequence[str] = ()
) -> Request:
    """The same packages with some pinned anew; the others move only if they must."""
    pinned = {parsed(text).name for text in pins}
    wheels = tuple(wheel for wheel in held.wheels if wheel.name not in pinned)
    others = sorted(held.packages.keys() - pinned - {wheel.name for wheel in wheels})
    return Request(
        held.python, (*pins, *requirements, *others), tuple(constraints), preferred=held.packages, wheels=wheels
    )


def scan(
    lab: Lab,
    repro: Repro,
    name: str,
    labels: Sequence[str],
    request: Callable[[str], Request | Environment],
    passes: int,
    *,
    context: object,
    match: str = "",
    effort: Effort = "quick",
) -> Investigation:
    """The usual search, along one axis. `context` tells it from other scans."""

    def request_at(cell: Cell) -> Request | Environment:
        return request(labels[cell[0]])

    key = lab.run_key(repro, fingerprint(name, labels[0], labels[-1], context))
    strategy = Strategy(effort, passes, lab.options.confidence, width=lab.worker.width)
    search = Investigation(lab, Terrain({name: labels}), request_at, repro, strategy, key, match)
    search.search()
    return search


def last_good(
    lab: Lab, repro: Repro, base: Environment, name: str, good: str, bad: str, passes: int
) -> tuple[str, str]:
    """Close in on the two neighbouring releases, from `good` toward `bad`, with the rest as in `base`."""
    ends = sorted([good, bad], key=Version)
    releases = installable(lab, name, base.python, ends)
    labels = [release.label for release in releases if Version(ends[0]) <= release.version <= Version(ends[1])]
    if len(labels) <= 2:
        return good, bad
    search = scan(lab, repro, name, labels, lambda label: holding(base, [pin(name, label)]), passes, context=base.key)
    if lab.stopped:
        raise Stopped
    pairs = [(edge.before, edge.after) for edge in search.state.edges]
    for near, far in pairs if ends[0] == good else [pair[::-1] for pair in reversed(pairs)]:
        if search.evidence[near].outcome.passed:
            return labels[near[0]], labels[far[0]]
    return good, bad

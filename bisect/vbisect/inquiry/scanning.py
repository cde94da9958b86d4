"""Small searches that other inquiries build on."""

from collections import deque
from collections.abc import Callable, Sequence

from packaging.version import Version

from vbisect.inquiry.grid_search import Search, Space, explore
from vbisect.judges.observation import Observation
from vbisect.model.environment import Environment
from vbisect.model.fingerprint import fingerprint
from vbisect.model.matrix import Needs
from vbisect.model.request import Request
from vbisect.model.requirement import pin
from vbisect.probe import Probe, Target
from vbisect.search import repeats
from vbisect.search.terrain import Terrain


def passes_needed(probe: Probe, failing: Observation) -> int:
    """Run a failing environment until its rate is known. Returns the passes in a row that rule its bug out."""
    environment = failing.environment
    assert environment
    seen = probe.observe(environment, repeats.confirming_runs(failing.tally.seconds))
    while seen.tally.flaky and seen.tally.failures < repeats.FAILURES_FOR_A_RATE and len(seen.runs) < repeats.MOST_RUNS:
        seen = probe.observe(environment, len(seen.runs) + 1)
    rate = repeats.Rate.of([seen.tally], probe.passes)
    return max(probe.passes, rate.passes_needed(probe.confidence) if rate.failures else 1)


def line(name: str, labels: Sequence[str], target: Callable[[str], Target], context: object) -> Space:
    """One axis to search. `context` tells it from others with the same ends."""
    key = fingerprint(name, labels[0], labels[-1], context)
    return Space(Terrain({name: labels}), lambda cell: target(labels[cell[0]]), key)


def scan(probe: Probe, space: Space) -> Search:
    """Bisect to the end."""
    return deque(explore(probe, space, "quick"), maxlen=1).pop()


def last_good(probe: Probe, base: Environment, name: str, good: str, bad: str) -> tuple[str, str]:
    """Close in on the two neighbouring releases, from `good` toward `bad`, with the rest as in `base`."""
    ends = sorted([good, bad], key=Version)
    releases = probe.installable(name, base.python)
    labels = [ends[0], *(r.label for r in releases if Version(ends[0]) < r.version < Version(ends[1])), ends[1]]
    if len(labels) <= 2:
        return good, bad
    held = Request.like(base, Needs())
    search = scan(probe, line(name, labels, lambda label: held.choosing([pin(name, label)]), base.key))
    pairs = [(edge.before, edge.after) for edge in search.state.edges]
    for near, far in pairs if ends[0] == good else [pair[::-1] for pair in reversed(pairs)]:
        if search.evidence[near].outcome.passed:
            return labels[near[0]], labels[far[0]]
    return good, bad

"""Small searches that larger ones build on: along one axis, and through the releases of one culprit."""

from collections import deque
from collections.abc import Callable, Sequence

from msgspec.structs import replace
from packaging.version import Version

from vbisect.bisection.grid_search import Search, Space, explore
from vbisect.execution.probe import Probe, Target
from vbisect.judges.observation import Observation
from vbisect.model.environment import Environment
from vbisect.model.findings import Culprit
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import PYTHON, Needs
from vbisect.model.request import Request
from vbisect.model.requirement import pin, pins_of
from vbisect.search import repeats
from vbisect.search.labelled_grid import LabelledGrid


def passes_needed(probe: Probe, failing: Observation) -> int:
    """Run a failing environment until its rate is known, and return the passes in a row that rule its bug out."""
    environment = failing.environment
    assert environment
    latest = probe.observe(environment, min(probe.most_confirming, repeats.runs_to_confirm(failing.tally)))
    while latest.tally.flaky and len(latest.runs) < repeats.MOST_RUNS:
        if latest.tally.failures >= repeats.FAILURES_FOR_A_RATE:
            break
        latest = probe.observe(environment, len(latest.runs) + 1)
    rate = repeats.Rate.of([latest.tally], probe.passes)
    needed = 1
    if rate.failures:
        needed = rate.passes_needed(probe.confidence)
    return max(probe.passes, needed)


def line(name: str, labels: Sequence[str], target: Callable[[str], Target], context: object) -> Space:
    """Return a space of one axis, where `target` says what to run for each label.

    `context` tells it from other lines with the same name and ends.
    """
    key = fingerprint(name, labels[0], labels[-1], context)
    return Space(LabelledGrid({name: labels}), lambda cell: target(labels[cell[0]]), key)


def scan(probe: Probe, space: Space) -> Search:
    """Bisect a space to the end, with the least effort, and return the finished search."""
    steps = explore(probe, space, "quick")
    return deque(steps, maxlen=1).pop()  # only the last is kept


def bracketed(probe: Probe, culprit: Culprit, python: Interpreter) -> Culprit:
    """Return the culprit with the releases between its two versions as `candidates`: any of them may be the one."""
    if not (culprit.before and culprit.after) or culprit.name == PYTHON:
        return culprit
    low, high = sorted([Version(culprit.before), Version(culprit.after)])
    between = [release.label for release in probe.installable(culprit.name, python) if low < release.version < high]
    return replace(culprit, candidates=tuple(between))


def narrowed_culprit(probe: Probe, base: Environment, culprit: Culprit, fixed: Sequence[str] = ()) -> Culprit:
    """Return the culprit narrowed to two neighbouring releases: the change nearest to the side that passes.

    The `fixed` packages stay as in `base`, and the others do so where they can.
    """
    name = culprit.name
    if name not in base.from_index:
        return culprit
    culprit = bracketed(probe, culprit, base.python)
    if not (culprit.candidates and culprit.before and culprit.after):
        return culprit

    is_downgrade = Version(culprit.before) > Version(culprit.after)
    labels = sorted([culprit.before, culprit.after, *culprit.candidates], key=Version, reverse=is_downgrade)
    constraints = pins_of({other: base.from_index[other] for other in fixed if other in base.from_index})
    request = Request.like(base, Needs(constraints=constraints))
    space = line(name, labels, lambda label: request.choosing([pin(name, label)]), [base.key, constraints])
    search = scan(probe, space)
    edges = search.state.edges
    if not edges:
        return culprit

    edge = edges[0]
    if search.evidence[edges[-1].after].outcome.passed:  # the side that passes is at the far end
        edge = edges[-1]
    start = edge.before[0]
    end = edge.after[0]
    narrowed = replace(culprit, before=labels[start], after=labels[end], candidates=tuple(labels[start + 1 : end]))
    if narrowed.after != culprit.after:
        narrowed = replace(narrowed, summary="")  # it says what the later release brings
    return narrowed

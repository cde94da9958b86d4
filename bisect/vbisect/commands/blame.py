"""`vbisect blame`: from an environment that works and one that does not, to the release at fault."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace
from packaging.version import Version

from vbisect.commands.question import Question
from vbisect.commands.results import Blamed
from vbisect.errors import Inconclusive
from vbisect.inquiry.advice import keep_at
from vbisect.inquiry.attribution import attribute, moves_between
from vbisect.inquiry.ends import Ends, check_ends
from vbisect.inquiry.matrix_search import Searched, investigate
from vbisect.inquiry.reference import against
from vbisect.inquiry.scanning import bracketed, narrowed_culprit
from vbisect.model.environment import Environment
from vbisect.model.findings import Culprit
from vbisect.model.matrix import MOST_CELLS, PYTHON, Needs, PackageAxis
from vbisect.model.requirement import in_force
from vbisect.packages import Packages
from vbisect.planning.planner import Planner
from vbisect.planning.sides import two_sides
from vbisect.probe import Probe
from vbisect.runner import Runner

_MOST_CAUSES = 4
_MOST_AXES = 3


def blame(
    question: Question, planner: Planner, runner: Runner, good: str | datetime, bad: str | datetime | None
) -> Iterator[Blamed]:
    """Each side is a lock file, or each is a date."""
    runner.listener.phase("Resolving the two sides")
    sides = two_sides(planner, question.matrix, good, bad, question.repro.tools)
    changed = sides.good.differences(sides.bad)
    if not changed and sides.good.python == sides.bad.python:
        hint = "check the files or dates; the cause may lie elsewhere"
        raise Inconclusive("the two sides install the same packages", hint)
    notes = (f"{len(changed)} packages differ between the two sides", *sides.notes) if len(changed) > 1 else sides.notes
    probe = question.probe(sorted({*changed, *(wheel.name for wheel in sides.bad.wheels)}), runner, planner.packages)
    probe = against(probe, question.matrix, sides.good) or probe
    ends = check_ends(probe, sides.good, sides.bad)
    yield Blamed(probe.repro, ends, notes)
    if ends.trouble:
        return

    probe = probe.repeating(ends.passes)
    probe.listener.phase(f"Narrowing {len(changed)} changes")
    culprits, proven, failing = _culprits(probe, ends)
    local = {wheel.name for wheel in failing.wheels}
    culprits = [each if each.name in local else bracketed(probe, each, failing.python) for each in culprits]
    yield (coarse := Blamed(probe.repro, ends, notes, tuple(replace(c, attributed=proven) for c in culprits), proven))
    found = coarse
    for found in _to_releases(probe, planner, question, failing, coarse):
        yield found
    if proven:
        searched = found.releases.plan.axes if found.releases else {}
        followers = {c.name for b in found.releases.boundaries for c in b.culprits} if found.releases else set()
        done = {*searched, *followers}
        culprits = [c if c.name in done else narrowed_culprit(probe, failing, c) for c in found.culprits]
        yield dataclasses.replace(
            found, culprits=tuple(culprits), advice=found.advice if found.releases else _advice(probe, culprits)
        )


def _culprits(probe: Probe, ends: Ends) -> tuple[list[Culprit], bool, Environment]:
    """The changes to blame, whether that is proven, and the good side with just those. One cause may hide another."""
    good, rest = ends.good.environment, ends.bad
    assert good and rest.environment
    bad, culprits, moved = rest.environment, list[Culprit](), set[str]()
    for _ in range(_MOST_CAUSES):
        found = attribute(probe, ends.good, rest)
        culprits += found.culprits
        moved |= found.moved
        if good.python != bad.python or not found.proven:
            return culprits, found.proven, bad
        # Undo them on the bad side, with whatever needs them, and see whether it then works.
        blamed = {culprit.name for culprit in culprits}
        others = [name for name, move in moves_between(probe, good, bad).items() if not move & blamed]
        rest = probe.test(good.mixed(bad, others))
        if not rest.outcome.failed:
            break
    return culprits, True, good.mixed(bad, moved)


def _advice(probe: Probe, culprits: list[Culprit]) -> tuple[tuple[str, ...], ...]:
    """As far as the two sides alone give it."""
    pinnable = [(c.name, c.before, c.after) for c in culprits if c.before and c.name != PYTHON and c.before != c.after]
    pins = [keep_at(probe, name, good, bad) if bad else name for name, good, bad in pinnable]
    return (tuple(pins),) if len(pins) == len(culprits) else ()


def _to_releases(
    probe: Probe, planner: Planner, question: Question, failing: Environment, coarse: Blamed
) -> Iterator[Blamed]:
    """Search the culprits' releases, from the good one to the newest, with all else held still."""
    leaders = _leaders(planner.packages, coarse.culprits, failing)[:_MOST_AXES]
    while math.prod(len(probe.releases(each.name)) for each in leaders) > MOST_CELLS:
        leaders.pop()
    if not leaders:
        return
    spans = {each.name: sorted([each.before or "", each.after or ""], key=Version) for each in leaders}
    axes = tuple(PackageAxis(name, (low, high, f">={Version(low).public}")) for name, (low, high) in spans.items())
    needs = Needs(question.matrix.needs.requirements, question.matrix.needs.constraints)
    matrix = dataclasses.replace(question.matrix, packages=axes, python_is_axis=False, needs=needs, resolve="today")
    plan = planner.plan(matrix, probe.repro, held=failing)
    cells = [
        tuple(plan.axes[each.name].index(version or "") for each, version in zip(leaders, versions))
        for versions in ([each.before for each in leaders], [each.after for each in leaders])
    ]
    runnable = [cell for cell in cells if not plan.hole_at(cell)]
    for fine in investigate(probe, plan, question.line_effort, runnable):
        if not fine.boundaries:  # not yet, or the resolver had to mend a set that broke its own requirements
            yield coarse
            continue
        culprits = [_refined(each, fine) if each in leaders else each for each in coarse.culprits]
        turns = [each for each in fine.boundaries if each.change != "recovers" and each.attributed]
        followers = {c.name: c for b in turns for c in reversed(b.culprits)}
        followers = {name: replace(each, attributed=True) for name, each in followers.items()}
        culprits = [followers.get(each.name, each) if each.name not in plan.axes else each for each in culprits]
        # One that merely differed is cleared if its releases made no difference.
        culprits = [each for each in culprits if each.attributed or each.name not in plan.axes]
        yield dataclasses.replace(coarse, culprits=tuple(culprits), advice=fine.advice, releases=fine)


def _leaders(packages: Packages, culprits: Sequence[Culprit], failing: Environment) -> list[Culprit]:
    """Culprits with releases to bisect. One that another pins exactly, such as a compiled core, follows that one."""
    declared = packages.declared(failing)
    requires = [text for each in culprits if each.name in declared for text in declared[each.name].requires]
    followers = {need.name for need in in_force(requires, failing.python) if "==" in str(need.specifier)}
    local = {PYTHON, *(wheel.name for wheel in failing.wheels)}
    moved = [each for each in culprits if each.after and each.name not in followers | local]
    return [each for each in moved if each.before and packages.catalog.release(each.name, each.before)]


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
    exact = replace(culprit, before=good, after=bad, candidates=boundary.holes, attributed=True)
    return replace(exact, released=released, recovers=recovers)

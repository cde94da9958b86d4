"""`vbisect blame`: from an environment that works and one that does not, to the release at fault."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

from msgspec.structs import replace
from packaging.version import Version

from vbisect.errors import Inconclusive
from vbisect.jobs.advising import keep_at
from vbisect.jobs.attribution import attribute, differences, mix, moves_between
from vbisect.jobs.describing import refreshed
from vbisect.jobs.ends import Ends, check_ends, ends_findings
from vbisect.jobs.planning import Plan, make_plan
from vbisect.jobs.repro import with_repro
from vbisect.jobs.run import conclude, investigate
from vbisect.jobs.sides import Sides
from vbisect.lab import Lab
from vbisect.model.environment import Environment
from vbisect.model.findings import Boundary, Culprit, Findings
from vbisect.model.matrix import MOST_CELLS, PYTHON, Matrix, Needs, PackageAxis
from vbisect.model.repro import Repro
from vbisect.model.requirement import in_force

_MOST_CAUSES = 4
_MOST_AXES = 3


def blame(lab: Lab, matrix: Matrix, command: Sequence[str], sides: Sides) -> Findings:
    changed = differences(sides.good, sides.bad)
    if not changed and sides.good.python == sides.bad.python:
        raise Inconclusive(
            "the two sides install the same packages", "check the files or dates; the cause may lie elsewhere"
        )

    def job(repro: Repro) -> Findings:
        ends = check_ends(lab, repro, matrix, sides.good, sides.bad)
        findings = ends_findings(lab, "blame", repro, ends)
        if not ends.trouble:
            with lab.until_stopped():
                lab.listener.phase(f"Narrowing {len(changed)} changes")
                culprits, failing = _culprits(lab, repro, ends)
                findings = _coarse(lab, findings, culprits)
                findings = _to_releases(lab, repro, matrix, ends, failing, findings)
        counted = f"{len(changed)} packages differ between the two sides" if len(changed) > 1 else ""
        return refreshed(lab, replace(findings, notes=tuple(filter(None, (counted, *sides.notes)))))

    return with_repro(lab, matrix, command, sorted({*changed, *(wheel.name for wheel in sides.bad.wheels)}), job)


def _culprits(lab: Lab, repro: Repro, ends: Ends) -> tuple[list[Culprit], Environment]:
    """The changes to blame, and the good side with just those. One cause may hide another."""
    good, rest = ends.good.environment, ends.bad
    assert good and rest.environment
    bad, culprits, moved = rest.environment, list[Culprit](), set[str]()
    for _ in range(_MOST_CAUSES):
        found = attribute(lab, repro, ends.good, rest, ends.passes)
        culprits += found.culprits
        moved |= found.moved
        if good.python != bad.python or not found.proven:
            return culprits, bad
        # Undo them on the bad side, with whatever needs them, and see whether it then works.
        blamed = {culprit.name for culprit in culprits}
        others = [name for name, move in moves_between(lab, good, bad).items() if not move & blamed]
        rest = lab.observe(mix(good, bad, others), repro, ends.passes, until_failure=True)
        if not rest.outcome.failed:
            break
    return culprits, mix(good, bad, moved)


def _coarse(lab: Lab, findings: Findings, culprits: list[Culprit]) -> Findings:
    """The answer as far as the two sides alone give it."""
    pins = [
        keep_at(lab, each.name, each.before, each.after) if each.before and each.after else each.name
        for each in culprits
        if each.before and each.name != PYTHON and each.before != each.after
    ]
    boundary = Boundary("side", "breaks", {"side": "good"}, {"side": "bad"}, tuple(culprits), attributed=True)
    advice = (tuple(pins),) if len(pins) == len(culprits) else ()
    return replace(findings, culprits=tuple(culprits), boundaries=(boundary,), advice=advice)


def _to_releases(
    lab: Lab, repro: Repro, matrix: Matrix, ends: Ends, failing: Environment, coarse: Findings
) -> Findings:
    """Search the culprits' releases, from the good one to the newest, with all else held still."""
    leaders = _leaders(lab, coarse.culprits, failing)[:_MOST_AXES]
    while math.prod(len(lab.catalog.releases(each.name)) for each in leaders) > MOST_CELLS:
        leaders.pop()
    if not leaders:
        return coarse
    axes = tuple(
        PackageAxis(each.name, (*ends_of, f">={Version(ends_of[0]).public}"))
        for each in leaders
        for ends_of in [sorted([each.before or "", each.after or ""], key=Version)]
    )
    python = failing.python.version if lab.options.cluster else failing.python.path
    needs = Needs(matrix.needs.requirements, matrix.needs.constraints)
    narrowed = dataclasses.replace(
        matrix, packages=axes, python=(python,), needs=needs, resolve="today", repeat=ends.passes
    )
    plan = dataclasses.replace(make_plan(lab, narrowed, repro), held=failing)
    cells = [
        tuple(plan.axes[each.name].index(version or "") for each, version in zip(leaders, versions))
        for versions in ([each.before for each in leaders], [each.after for each in leaders])
    ]
    runnable = [cell for cell in cells if not plan.hole_at(cell)]
    search = investigate(lab, plan, repro, first=runnable, effort="all" if lab.options.effort == "all" else "quick")
    fine = conclude(plan, search)
    if not fine.boundaries:  # as when the resolver had to mend a set that broke its own requirements
        return coarse
    culprits = [_refined(each, plan, fine) if each in leaders else each for each in coarse.culprits]
    followers = {c.name: c for b in fine.boundaries if b.change != "recovers" for c in b.culprits[::-1]}
    culprits = [followers.get(each.name, each) if each.name not in plan.axes else each for each in culprits]
    return replace(fine, job="blame", resolve="", culprits=tuple(culprits), warnings=(*coarse.warnings, *fine.warnings))


def _leaders(lab: Lab, culprits: Sequence[Culprit], failing: Environment) -> list[Culprit]:
    """Culprits with releases to bisect. One that another pins exactly, such as a compiled core, follows that one."""
    declared = lab.declared(failing)
    followers = {
        need.name
        for each in culprits
        if each.name in declared
        for need in in_force(declared[each.name].requires, failing.python)
        if any(spec.operator == "==" for spec in need.specifier)
    }
    local = {PYTHON, *(wheel.name for wheel in failing.wheels)}
    return [
        each
        for each in culprits
        if each.before
        and each.after
        and each.name not in followers | local
        and lab.catalog.release(each.name, each.before)
    ]


def _refined(culprit: Culprit, plan: Plan, fine: Findings) -> Culprit:
    name, old, new = culprit.name, Version(culprit.before or ""), Version(culprit.after or "")
    own = [b for b in fine.boundaries if b.axis == name]
    inside = [b for b in own if min(old, new) < Version(b.after[name]) <= max(old, new)]
    wanted = [b for b in inside if b.change == ("breaks" if old < new else "recovers")] or inside
    if not wanted:
        return culprit
    boundary = wanted[-1] if old < new else wanted[0]
    good, bad = (boundary.before[name], boundary.after[name])[:: 1 if old < new else -1]
    uploaded = next(release.uploaded for release in plan.releases[name] if release.label == bad)
    later = [b.after[name] for b in own if b.change == "recovers" and Version(b.after[name]) > new]
    return replace(
        culprit,
        before=good,
        after=bad,
        released=f"{uploaded:%Y-%m-%d}" if uploaded else "",
        recovers=later[0] if later and old < new else "",
        candidates=boundary.holes,
    )

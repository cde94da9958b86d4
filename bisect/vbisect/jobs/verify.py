"""`vbisect verify`: whether a candidate fixes the bug, and breaks nothing that worked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace
from packaging.version import Version

from vbisect.errors import InputError
from vbisect.jobs.axes import select
from vbisect.jobs.describing import cell_result, refreshed
from vbisect.jobs.investigation import Investigation
from vbisect.jobs.planning import Plan, make_plan
from vbisect.jobs.repro import with_repro
from vbisect.jobs.run import conclude, investigate
from vbisect.jobs.scanning import passes_needed
from vbisect.jobs.sources import wheel_of
from vbisect.lab import Lab
from vbisect.model.environment import Request, Unavailable
from vbisect.model.findings import Comparison, Findings, Verification
from vbisect.model.matrix import Matrix, PackageAxis
from vbisect.model.repro import Repro
from vbisect.model.requirement import parsed, pin
from vbisect.outcomes.observation import Observation, common_names
from vbisect.redaction import anonymize
from vbisect.search.audit import AUDIT_LIMIT
from vbisect.search.grid import Cell
from vbisect.search.repeats import confirming_runs
from vbisect.search.verdict import verdict


class Fix(NamedTuple):
    name: str
    version: str = ""
    source: str = ""


def verify(lab: Lab, matrix: Matrix, command: Sequence[str], fix: Fix) -> Findings:
    if fix.version:
        axis = PackageAxis(fix.name, (fix.version,), where="--fix")
        fix = fix._replace(version=select(axis, lab.catalog.releases(fix.name), [])[0].label)

    def job(repro: Repro) -> Findings:
        plan = make_plan(lab, matrix, repro)
        search = investigate(lab, plan, repro)
        if not lab.stopped and lab.options.effort != "quick":
            search.search(first=_untried_partners(search, fix))
        findings = replace(conclude(plan, search), job="verify", advice=(), next_steps=())
        if findings.inconclusive or lab.stopped:
            return findings
        if not any(cell.failed for cell in findings.cells):
            return replace(
                findings, inconclusive="the bug does not show without the fix, so there is nothing to verify"
            )
        with lab.until_stopped():
            lab.listener.phase("Trying the candidate")
            verification = _compare(plan, search, fix)
            reasons = [each.after.reason for each in verification.cells if each.before.failed]
            why = "" if verification.verdict else f"the candidate ran in no cell that had failed: {reasons[0]}"
            findings = replace(findings, verification=verification, inconclusive=why)
        return refreshed(lab, findings)

    return with_repro(
        lab, matrix, command, list(dict.fromkeys([*(axis.name for axis in matrix.packages), fix.name])), job
    )


def _compare(plan: Plan, search: Investigation, fix: Fix) -> Verification:
    lab, repro, cells = search.lab, search.repro, _representatives(plan, search, fix)
    failing = [search.observations[cell] for cell in cells if search.evidence[cell].outcome.failed]
    if not failing:
        raise InputError(
            f"no failing cell has the package `{fix.name}`", "name the package that the fix is in", "--fix"
        )
    passes = max(search.state.passes_needed, passes_needed(lab, repro, failing[-1], plan.matrix.repeat))

    def attempt(cell: Cell) -> Observation:
        before = search.observations[cell]
        runs = max(passes, confirming_runs(before.tally.seconds) * (before is failing[-1]))
        try:
            return lab.observe(_with_fix(lab, plan, cell, before, fix), repro, runs, until_failure=True)
        except Unavailable as trouble:
            return Observation(hole=trouble.hole)

    afters = lab.parallel(attempt, cells)
    names = common_names([*search.observations.values(), *afters])
    label = fix.version or anonymize(fix.source)
    comparisons = []
    for cell, after in zip(cells, afters):
        before, versions = search.observations[cell], plan.terrain.versions(cell)
        comparisons.append(
            Comparison(
                cell_result(versions, before, repro, names.get(before.outcome)),
                cell_result(versions | {fix.name: label}, after, repro, names.get(after.outcome)),
            )
        )
    pairs = [(each.before.behaviour, each.after.behaviour) for each in comparisons]
    return Verification(fix.name, label, verdict(pairs), tuple(comparisons))


def _untried_partners(search: Investigation, fix: Fix) -> list[Cell]:
    """A failing cell for each version of the other axes that was only inferred to fail."""
    grid, cells = search.terrain.grid, []
    failing = sum(
        mask for outcome, mask in search.state.regions.items() if outcome.failed and outcome not in search.ignored
    )
    tried = grid.mask(search.evidence)
    for axis in (axis for axis in grid.axes if search.terrain.names[axis] != fix.name):
        for index in grid.indexes(failing, axis):
            if not failing & tried & grid.slab(axis, index):
                cells.append(grid.last(failing & grid.slab(axis, index)))
                tried |= grid.mask(cells[-1:])
    return cells[:AUDIT_LIMIT]


def _representatives(plan: Plan, search: Investigation, fix: Fix) -> list[Cell]:
    """For each setting of the other axes and each behaviour seen there, the cell nearest to the candidate."""
    others = [axis for axis, name in enumerate(plan.terrain.names) if name != fix.name]

    def nearness(cell: Cell) -> tuple[object, ...]:
        is_later = bool(fix.version) and Version(search.observations[cell].packages[fix.name]) > Version(fix.version)
        return not is_later, [-index for index in cell] if is_later else list(cell)

    usable = [
        cell
        for cell, tally in search.evidence.items()
        if fix.name in search.observations[cell].packages
        and not tally.outcome.is_hole
        and tally.outcome not in search.ignored
    ]
    chosen = {
        (tuple(cell[axis] for axis in others), search.evidence[cell].outcome): cell
        for cell in sorted(usable, key=nearness)
    }
    return sorted(chosen.values())


def _with_fix(lab: Lab, plan: Plan, cell: Cell, before: Observation, fix: Fix) -> Request:
    request, extras = plan.request(cell), plan.extras(fix.name)
    requirements = [text for text in request.requirements if parsed(text).name != fix.name]
    wheels = [wheel for wheel in request.wheels if wheel.name != fix.name]
    if fix.version:
        requirements.append(pin(fix.name, fix.version, extras))
    else:
        wheel = wheel_of(lab, fix.source, request.python)
        if wheel.name != fix.name:
            raise InputError(f"that is `{wheel.name}`, not `{fix.name}`", "check the name and the path", "--fix")
        wheels.append(replace(wheel, extras=tuple(sorted({*wheel.extras, *extras}))))
    return replace(
        request,
        requirements=tuple(requirements),
        constraints=tuple(text for text in request.constraints if parsed(text).name != fix.name),
        cutoff=None,  # the candidate may need something newer; all else is held by `preferred`
        preferred={name: version for name, version in before.packages.items() if name != fix.name},
        wheels=tuple(wheels),
    )

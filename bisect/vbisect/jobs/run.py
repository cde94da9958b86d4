"""The main job: search a matrix, prove its boundaries, and advise."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from vbisect.jobs.advising import advice_for
from vbisect.jobs.attribution import Attribution, attribute, unproven
from vbisect.jobs.describing import blank_findings, boundary_of, cell_warnings, grid_cells, observed_cells
from vbisect.jobs.diagnosis import diagnose
from vbisect.jobs.investigation import Investigation
from vbisect.jobs.planning import Plan, make_plan
from vbisect.jobs.pointers import commits_command, project_links
from vbisect.jobs.repro import with_repro
from vbisect.lab import Lab
from vbisect.model.findings import Boundary, Diagnosis, Findings
from vbisect.model.fingerprint import fingerprint
from vbisect.model.matrix import Matrix
from vbisect.model.outcome import PASS
from vbisect.model.repro import Repro
from vbisect.redaction import anonymize
from vbisect.search.edges import Edge
from vbisect.search.grid import Cell
from vbisect.search.steps import Effort, Strategy

_MOST_DIAGNOSES = 3


def run(lab: Lab, matrix: Matrix, command: Sequence[str]) -> Findings:
    def job(repro: Repro) -> Findings:
        plan = make_plan(lab, matrix, repro)
        return conclude(plan, investigate(lab, plan, repro))

    return with_repro(lab, matrix, command, [axis.name for axis in matrix.packages], job)


def investigate(
    lab: Lab, plan: Plan, repro: Repro, first: Sequence[Cell] = (), effort: Effort | None = None
) -> Investigation:
    matrix, options = plan.matrix, lab.options
    setting = fingerprint(
        list(plan.axes), None if matrix.python_is_axis else list(plan.pythons), matrix.needs.requirements,
        matrix.needs.constraints, plan.resolve, matrix.force, plan.held and plan.held.key, lab.catalog.key,
    )  # fmt: skip
    strategy = Strategy(effort or options.effort, matrix.repeat, options.confidence, plan.known_bad, lab.worker.width)
    search = Investigation(lab, plan.terrain, plan.request, repro, strategy, lab.run_key(repro, setting), matrix.match)
    search.search(first)
    return search


def conclude(plan: Plan, search: Investigation) -> Findings:
    lab, state, terrain = search.lab, search.state, plan.terrain
    attributions: dict[Edge, Attribution] = {}
    frames: dict[Cell, tuple[str, ...]] = {}
    diagnoses: list[Diagnosis] = []
    links: dict[str, dict[str, str]] = {}
    with lab.until_stopped():
        lab.listener.phase("Finding the culprits")
        lab.parallel(lambda edge: attributions.update({edge: _attribute(search, edge)}), state.edges)
        frames = crash_frames(search)
        if PASS not in state.regions and not state.wanted:
            lab.listener.phase("Nothing passes; looking for the cause")
            diagnoses = _diagnose(plan, search)
    boundaries = [boundary_of(search, edge, attributions.get(edge) or _unproven(search, edge)) for edge in state.edges]
    advice: list[tuple[str, ...]] = []
    next_steps: tuple[str, ...] = ()
    if not lab.interrupted:
        advice = [] if state.known_bad_passed else advice_for(search, boundaries)
        for edge, boundary in zip(state.edges, boundaries):
            links |= project_links(lab, search.observations[edge.after], boundary.culprits)
        turns = [pair for pair in zip(state.edges, boundaries) if pair[1].change != "changes"]
        turns.sort(key=lambda pair: pair[1].change)
        commands = (commits_command(search, edge, boundary, links) for edge, boundary in turns)
        next_steps = tuple(itertools.islice(filter(None, commands), 1))

    blank = blank_findings(lab, "run", search.repro, filter(None, plan.pythons.values()))
    return replace(
        with_plan(blank, plan),
        complete=blank.complete and not state.audit_cut_short and state.covers(terrain),
        cells=grid_cells(terrain, state.regions, observed_cells(search, frames), plan.reasons, plan.forced),
        boundaries=tuple(boundaries),
        advice=tuple(advice),
        diagnoses=tuple(diagnoses),
        unmatched=tuple(sorted(outcome.signature for outcome in search.ignored)),
        indifferent=_indifferent(search, boundaries),
        untried=_untried(search),
        links=links,
        next_steps=next_steps,
        warnings=(*blank.warnings, *cell_warnings(search.observations.values())),
        inconclusive=blank.inconclusive or ("" if lab.interrupted else _why_inconclusive(plan, search)),
    )


def with_plan(findings: Findings, plan: Plan) -> Findings:
    yanked = {name: tuple(r.label for r in releases if r.yanked) for name, releases in plan.releases.items()}
    return replace(
        findings,
        axes={name: tuple(labels) for name, labels in plan.axes.items()},
        resolve=f"{plan.resolve:%Y-%m-%d}" if isinstance(plan.resolve, datetime) else plan.resolve,
        yanked={name: labels for name, labels in yanked.items() if labels},
        notes=tuple(dict.fromkeys(map(anonymize, plan.notes))),
    )


def crash_frames(search: Investigation) -> dict[Cell, tuple[str, ...]]:
    """Native frames for one cell of each kind of crash, at a boundary if it has one."""
    sides = [cell for edge in search.state.edges for cell in (edge.before, edge.after)]
    cells = {search.evidence[cell].outcome: cell for cell in [*sorted(search.evidence), *reversed(sides)]}
    frames = {}
    for outcome, cell in cells.items():
        if outcome.kind == "crash" and (environment := search.observations[cell].environment):
            search.lab.listener.phase("Asking gdb where it crashed")
            frames[cell] = search.lab.native_frames(environment, search.repro)
    return frames


def _suspects(search: Investigation, edge: Edge) -> list[str]:
    return [name for name, old, new in zip(search.terrain.names, edge.before, edge.after) if old != new]


def _attribute(search: Investigation, edge: Edge) -> Attribution:
    before, after = search.observations[edge.before], search.observations[edge.after]
    return attribute(search.lab, search.repro, before, after, search.state.passes_needed, _suspects(search, edge))


def _unproven(search: Investigation, edge: Edge) -> Attribution:
    start, end = search.observations[edge.before].environment, search.observations[edge.after].environment
    assert start and end
    return unproven(start, end, _suspects(search, edge))


def _diagnose(plan: Plan, search: Investigation) -> list[Diagnosis]:
    by_era = dataclasses.replace(plan, resolve="era")
    dated = all(release.uploaded for releases in plan.releases.values() for release in releases)
    can_go_back = plan.resolve != "era" and dated and not search.lab.catalog.indexes.find_links
    newest = {tally.outcome: cell for cell, tally in sorted(search.evidence.items()) if tally.outcome.failed}
    widest = sorted(newest, key=lambda outcome: -search.state.regions[outcome].bit_count())
    found = []
    for cell in [newest[outcome] for outcome in widest[:_MOST_DIAGNOSES]]:
        era = by_era.request(cell) if can_go_back else None
        found.append(diagnose(search.lab, search.repro, plan.request(cell), search.observations[cell], era))
    return list(dict.fromkeys(filter(None, found)))


def _indifferent(search: Investigation, boundaries: Sequence[Boundary]) -> tuple[str, ...]:
    terrain, state = search.terrain, search.state
    if not state.covers(terrain) or not boundaries:
        return ()
    ran = [cell for cell, tally in search.evidence.items() if not tally.outcome.is_hole]
    return tuple(
        name
        for axis, name in enumerate(terrain.names)
        if len({cell[axis] for cell in ran}) > 1
        and all(boundary.before[name] == boundary.after[name] for boundary in boundaries)
        # A boundary that holds with only some of its versions may be hidden by holes with the others.
        and all(len(boundary.where.get(name, ())) > 1 for boundary in boundaries)
    )


def _untried(search: Investigation) -> dict[str, tuple[str, ...]]:
    terrain, untried = search.terrain, {}
    for axis, name in enumerate(terrain.names):
        indexes = set(terrain.grid.indexes(terrain.runnable, axis)) - {cell[axis] for cell in search.evidence}
        if indexes:
            untried[name] = tuple(terrain.labels[axis][index] for index in sorted(indexes))
    return untried


def _why_inconclusive(plan: Plan, search: Investigation) -> str:
    outcomes = {tally.outcome for tally in search.evidence.values()}
    if all(outcome.is_hole for outcome in outcomes):
        return "nothing could run"
    if search.state.known_bad_passed:
        return "the known-bad cell passes, so the repro does not show the bug here; --all runs the rest anyway"
    if plan.matrix.match and not any(outcome.failed for outcome in outcomes - search.ignored):
        return f"no failure matched `{plan.matrix.match}`"
    return ""

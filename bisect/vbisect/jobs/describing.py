"""From a search's state to the records of a report."""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from vbisect import __version__
from vbisect.jobs.attribution import Attribution
from vbisect.jobs.investigation import Investigation
from vbisect.jobs.reproduction import command_line
from vbisect.lab import Lab
from vbisect.model.findings import SCHEMA, Boundary, CellResult, Detail, Findings, change_between
from vbisect.model.interpreter import Interpreter
from vbisect.model.outcome import UNKNOWN, Kind, Outcome
from vbisect.model.repro import Repro
from vbisect.outcomes import crashes
from vbisect.outcomes.observation import Observation
from vbisect.redaction import anonymize
from vbisect.search.edges import Edge
from vbisect.search.grid import Cell, Mask, moved
from vbisect.search.repeats import Rate
from vbisect.search.terrain import Terrain
from vbisect.system.uv import uv_version

Reasons = Sequence[tuple[Mask, Kind, str]]


def blank_findings(lab: Lab, job: str, repro: Repro | None, pythons: Iterable[Interpreter]) -> Findings:
    """What every report says."""
    pythons = list(pythons)
    blank = Findings(
        SCHEMA, True, {}, (), (), (), lab.stats(),
        job=job,
        repro=anonymize(shlex.join(repro.command)) if repro else "",
        platform=pythons[0].platform,
        pythons=tuple(dict.fromkeys(python.version for python in pythons)),
        tools={"vbisect": __version__, "uv": uv_version()},
    )  # fmt: skip
    return refreshed(lab, blank)


def refreshed(lab: Lab, findings: Findings) -> Findings:
    """With the lab's figures, warnings and reason for stopping as they are now."""
    warnings = [*lab.warnings, *findings.warnings]
    if lab.store.set_aside:
        warnings.append(f"the result store was damaged; it is set aside as {lab.store.set_aside.name}")
    out_of_runs = lab.stopped and not lab.interrupted
    return replace(
        findings,
        complete=findings.complete and not lab.stopped,
        stats=lab.stats(),
        notes=tuple(dict.fromkeys(map(anonymize, findings.notes))),
        warnings=tuple(dict.fromkeys(map(anonymize, warnings))),
        inconclusive="--max-runs ran out; the same command goes on"
        if out_of_runs
        else anonymize(findings.inconclusive),
        interrupted=lab.interrupted,
    )


def grid_cells(
    terrain: Terrain,
    regions: Mapping[Outcome, Mask],
    observed: Mapping[Cell, CellResult],
    reasons: Reasons = (),
    forced: Mask = 0,
) -> tuple[CellResult, ...]:
    grid = terrain.grid
    marks = [(UNKNOWN, "")] * grid.size
    layers = [
        *((mask, outcome, "") for outcome, mask in regions.items()),
        *((m, Outcome(k), r) for m, k, r in reasons[::-1]),
    ]
    for mask, outcome, reason in layers:
        mark = outcome, reason
        for position in grid.positions(mask):
            marks[position] = mark
    is_forced = set(grid.positions(forced & terrain.runnable))
    cells = [
        CellResult(dict(zip(terrain.names, labels)), *outcome, False, 0, 0, reason, position in is_forced)
        for position, (labels, (outcome, reason)) in enumerate(zip(itertools.product(*terrain.labels), marks))
    ]
    for cell, result in observed.items():
        cells[grid.position(cell)] = result
    return tuple(cells)


def observed_cells(search: Investigation, frames: Mapping[Cell, tuple[str, ...]] = {}) -> dict[Cell, CellResult]:
    return {
        cell: cell_result(
            search.terrain.versions(cell), seen, search.repro, search.evidence[cell].outcome, frames.get(cell, ())
        )
        for cell, seen in search.observations.items()
    }


def cell_result(
    versions: dict[str, str],
    seen: Observation,
    repro: Repro,
    named: Outcome | None = None,
    frames: tuple[str, ...] = (),
) -> CellResult:
    detail, environment, run = None, seen.environment, seen.run
    if environment and run:
        stack = crashes.stack(run) if seen.outcome.failed else []
        detail = Detail(
            python=environment.python.version,
            packages=environment.packages,
            command=command_line(environment, repro),
            exit_status=run.status,
            seconds=run.seconds,
            output="\n".join(filter(None, (run.stdout.rstrip(), run.stderr.rstrip()))),
            stack=tuple(f"{path}:{line} in {function}" for path, line, function in stack),
            native_frames=frames,
        )
    kind, signature = named or seen.outcome
    forced = bool(environment and environment.forced)
    return CellResult(
        versions, kind, signature, True, seen.tally.runs, seen.tally.failures, seen.reason, forced, detail
    )


def boundary_of(search: Investigation, edge: Edge, attribution: Attribution) -> Boundary:
    terrain, (axis, before, after, _) = search.terrain, edge
    tallies = search.evidence[before], search.evidence[after]
    rate = Rate.of(search.evidence.values(), search.strategy.repeat)
    streak = next((tally.runs for tally in tallies if tally.outcome.passed), 0)
    box = _box_around(search, edge) if moved(after, axis, before[axis]) == before else 0
    spans = {other: terrain.grid.indexes(box, other) for other in terrain.grid.axes if other != axis and box}
    return Boundary(
        axis=terrain.names[axis],
        change=change_between(tallies[0].outcome, tallies[1].outcome),
        before=terrain.versions(before),
        after=terrain.versions(after),
        culprits=attribution.culprits,
        attributed=attribution.proven,
        holes=terrain.labels[axis][before[axis] + 1 : after[axis]],
        where={terrain.names[i]: terrain.labels[i][span[0] : span[-1] + 1] for i, span in spans.items()},
        holds_elsewhere=box not in (0, edge.extent),
        confidence=round(rate.confidence(streak), 4) if rate.failures and streak else None,
    )


def _box_around(search: Investigation, edge: Edge) -> Mask:
    """The largest box around the observed pair in which the same change holds, wherever it can be seen."""
    terrain, grid, axis = search.terrain, search.terrain.grid, edge.axis
    solid = terrain.runnable & ~sum(mask for outcome, mask in search.state.regions.items() if outcome.is_hole)
    shift = (edge.after[axis] - edge.before[axis]) * grid.strides[axis]
    otherwise = solid & solid << shift & ~edge.extent

    def grown(order: Iterable[int]) -> Mask:
        ends = [edge.after, edge.after]
        for other, (side, step) in itertools.product(order, enumerate((-1, 1))):
            while other != axis and 0 <= ends[side][other] + step < grid.shape[other]:
                wider = moved(ends[side], other, ends[side][other] + step)
                if grid.box(wider, ends[1 - side]) & otherwise:
                    break
                ends[side] = wider
        return grid.box(*ends) & edge.extent

    return max(grown(grid.axes), grown(reversed(grid.axes)), key=int.bit_count)


def cell_warnings(observations: Iterable[Observation]) -> list[str]:
    warnings: list[str] = []
    for seen in observations:
        warnings += seen.environment.warnings if seen.environment else ()
        if seen.run and seen.outcome.passed and re.search(r"(?m)^Fatal Python error", seen.run.stderr):
            warnings.append("a child process crashed while the repro exited 0; have it check its children")
    return list(dict.fromkeys(warnings))

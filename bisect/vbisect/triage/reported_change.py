"""Of all the boundaries that a search found, the one that the report is about."""

from collections.abc import Sequence

from msgspec.structs import replace

from vbisect.bisection.matrix_search import SearchResult
from vbisect.execution.probe import Probe
from vbisect.model.findings import Boundary, Culprit
from vbisect.model.matrix import PYTHON
from vbisect.model.release import day_of_release
from vbisect.search.grid import Cell, moved
from vbisect.triage.widening import NEWER, OLDER


def reported_change(probe: Probe, result: SearchResult, bad_cell: Cell) -> tuple[Culprit, ...]:
    """Return the culprits of the break that leads to the reported cell; of two breaks, the later.

    If it never worked before, they are those of the fix. If there is no fix either, there are none.
    """
    labelled_grid = result.search.labelled_grid
    for change, direction in (("breaks", OLDER), ("recovers", NEWER)):
        candidates = []
        for axis in labelled_grid.grid.axes:
            boundary = _nearest_boundary(result, bad_cell, axis, direction)
            if boundary is not None and boundary.change == change:
                candidates.append([_described(probe, culprit, boundary) for culprit in boundary.culprits])
        if candidates:
            latest = max(candidates, key=lambda culprits: (culprits[0].attributed, culprits[0].released))
            main_culprits = _main_culprits(latest, labelled_grid.names)
            return tuple(_with_recovery(result, bad_cell, culprit) for culprit in main_culprits)
    return ()


def _nearest_boundary(result: SearchResult, cell: Cell, axis: int, direction: int) -> Boundary | None:
    """Return the first boundary between passing and failing on the way from a cell along one axis, or None."""
    grid = result.search.labelled_grid.grid
    boundary_at: dict[int, Boundary] = {}  # by distance
    for edge, boundary in zip(result.search.state.edges, result.boundaries):
        if edge.axis != axis or boundary.change == "changes":
            continue
        position = edge.after[axis]
        is_newer = position > cell[axis]
        if is_newer == (direction == NEWER) and grid.has(edge.extent, moved(cell, axis, position)):
            boundary_at.setdefault(abs(position - cell[axis]), boundary)
    if not boundary_at:
        return None
    return boundary_at[min(boundary_at)]


def _described(probe: Probe, culprit: Culprit, boundary: Boundary) -> Culprit:
    """Return the culprit with its day of release and with what its boundary knows, so that it can stand alone."""
    released = ""
    if culprit.name != PYTHON:
        released = day_of_release(probe.releases(culprit.name), culprit.after)
    culprit = replace(culprit, released=released, attributed=boundary.attributed, change=None, tests=(), summary="")
    if culprit.name == boundary.axis:
        culprit = replace(culprit, candidates=boundary.holes)
    if boundary.change == "recovers":
        culprit = replace(culprit, change="recovers")
    return culprit


def _main_culprits(culprits: Sequence[Culprit], axes: Sequence[str]) -> Sequence[Culprit]:
    """Return the culprits that are axes, if any is. A package that only moves in step with one is named beside it."""
    on_axes = [culprit for culprit in culprits if culprit.name in axes]
    if not on_axes:
        return culprits
    in_step = [f"{culprit.name} {culprit.after}" for culprit in culprits if culprit.name not in axes and culprit.after]
    summary = ""
    if in_step:
        summary = f"and {' and '.join(in_step)} came with it"
    return [replace(culprit, summary=summary) for culprit in on_axes]


def _with_recovery(result: SearchResult, bad_cell: Cell, culprit: Culprit) -> Culprit:
    """Return the culprit of a break with the later release of it that passes again, if the search found one."""
    names = result.search.labelled_grid.names
    if culprit.change or culprit.name not in names:
        return culprit
    fix = _nearest_boundary(result, bad_cell, names.index(culprit.name), NEWER)
    if fix is not None and fix.attributed and any(fixer.name == culprit.name for fixer in fix.culprits):
        return replace(culprit, recovers=fix.after[culprit.name])
    return replace(culprit, recovers="")

"""Look for releases that misbehave between ends that agree."""

import functools
import heapq
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from vbisect.model.outcome import PASS, Outcome
from vbisect.search.boxes import Seen
from vbisect.search.grid import Cell, Grid, Mask
from vbisect.search.terrain import Terrain

AUDIT_LIMIT = 50


class Audit(NamedTuple):
    wanted: list[Cell]
    cut_short: bool


def audit(
    terrain: Terrain, regions: Mapping[Outcome, Mask], corners: set[Cell], seen: Seen, *, every_version: bool
) -> Audit:
    """Each version believed to pass, with the oldest partners that it is believed to pass with.

    Versions believed to be holes are tried too, or with `every_version`, all that never ran.
    """
    grid, doubted = terrain.grid, 0
    for outcome, mask in regions.items():
        if every_version or outcome.is_hole:
            doubted |= mask
    witnesses: dict[tuple[int, int], Cell] = {}
    if doubted:
        witnesses = {(axis, index): cell for cell in sorted(seen) for axis, index in enumerate(cell)}
    lines = []
    for zone, axis in itertools.product(terrain.zones, grid.axes):
        others = _oldest_partners(grid, doubted & zone.runnable, axis).items()
        targets = {index: witnesses.get((axis, index), cell) for index, cell in others}
        targets |= _oldest_partners(grid, regions.get(PASS, 0) & zone.runnable, axis)
        lines.append([targets[index] for index in sorted(targets)])

    spent = len({cell for line in lines for cell in line if cell in seen} - corners)
    allowed = max(0, AUDIT_LIMIT - spent)
    wanted = list(itertools.islice(_widest_first(lines, seen), allowed + 1))
    return Audit(wanted[:allowed], cut_short=len(wanted) > allowed)


@functools.lru_cache(maxsize=64)
def _oldest_partners(grid: Grid, mask: Mask, axis: int) -> dict[int, Cell]:
    parts = ((index, mask & grid.slab(axis, index)) for index in range(grid.shape[axis] if mask else 0))
    return {index: grid.first(part) for index, part in parts if part}


def _widest_first(lines: list[list[Cell]], seen: Seen) -> Iterator[Cell]:
    stretches = [
        list(stretch) for line in lines for tried, stretch in itertools.groupby(line, seen.__contains__) if not tried
    ]
    heap = sorted((-len(stretch), stretch) for stretch in stretches)
    while heap:
        _, stretch = heapq.heappop(heap)
        middle = len(stretch) // 2
        yield stretch[middle]
        for rest in (stretch[:middle], stretch[middle + 1 :]):
            if rest:
                heapq.heappush(heap, (-len(rest), rest))

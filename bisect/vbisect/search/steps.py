"""The search: a pure function from the evidence so far to the cells to try next.

The caller runs the cells that `survey` wants, adds them to the evidence, and asks again, until it wants none. Nothing
is kept from one call to the next. The work comes in this order:

1. Bisect, until the grid is cut into boxes whose corners agree.
2. Prove each edge between two boxes, by running a pair of cells across it.
3. Run those again, in case the repro is flaky.
4. Audit the boxes: try cells inside them, where a bug may have come and gone.
5. Try each version that the report would name, if it has not run yet.
"""

import itertools
from dataclasses import dataclass, replace

from vbisect.model.options import Effort
from vbisect.model.outcome import PASS, Outcome, Tally
from vbisect.search import repeats
from vbisect.search.audit import AUDIT_LIMIT, Audit, audit, unrun_ends
from vbisect.search.boxes import Partition, partition
from vbisect.search.edges import Edge, find_edges
from vbisect.search.grid import Cell, Grid, Mask
from vbisect.search.labelled_grid import LabelledGrid, Observed
from vbisect.search.reruns import Evidence, cells_to_rerun

_RUNS_PER_EDGE = 4  # that finding one takes, and that are not the audit's


@dataclass(frozen=True, slots=True)
class Strategy:
    """A strategy says how thorough a search is to be."""

    effort: Effort = "audit"  # "quick" audits only until the bug shows; "all" runs every cell
    repeat: int = 1  # the least passes in a row before a cell counts as passing
    confidence: float = 0.99  # that a passing cell is free of a flaky bug
    known_bad: Cell | None = None  # the user says that it fails
    width: int = 1  # runs that can go on at once
    most_confirming: int = repeats.MOST_CONFIRMING  # runs of each side of an edge, while nothing is flaky


@dataclass(frozen=True, slots=True)
class Survey:
    """A survey says what the evidence shows, and what is still to do."""

    regions: dict[Outcome, Mask]  # the cells, run or inferred, of each outcome; the other runnable ones are unknown
    edges: list[Edge]
    wanted: list[Cell]  # to run, or run again, best first; the search ends when there are none
    spare: list[Cell]  # guesses for workers that would be idle
    audit_cut_short: bool = False
    passes_needed: int = 1  # before an environment near a boundary counts as passing
    known_bad_passed: bool = False
    is_dead_end: bool = False  # every corner has the same hopeless failure, so the search gave up

    def covers(self, labelled_grid: LabelledGrid) -> bool:
        """Return whether every runnable cell is in a region."""
        return sum(self.regions.values()) == labelled_grid.runnable


def survey(
    labelled_grid: LabelledGrid,
    evidence: Evidence,
    strategy: Strategy,
    ignored: frozenset[Outcome] = frozenset(),
    hopeless: frozenset[Outcome] = frozenset(),
) -> Survey:
    """Return what the evidence shows, and the cells to run next.

    `ignored` are the failures that `match` turns away. A `hopeless` one at all corners is the end.
    """
    unfinished = {cell for cell, tally in evidence.items() if tally.outcome.passed and tally.runs < strategy.repeat}
    observed = {cell: tally.outcome for cell, tally in evidence.items() if cell not in unfinished}
    boxes = partition(labelled_grid, observed, strategy.width)
    edges, edge_proofs = find_edges(labelled_grid, boxes.regions, ignored, observed)
    reruns, passes_needed = cells_to_rerun(
        evidence, edges, boxes.corners, strategy.repeat, strategy.confidence, strategy.most_confirming
    )
    checks = _audit_if_due(labelled_grid, boxes, edges, observed, strategy.effort, ignored)

    bisecting = sorted(unfinished) + boxes.wanted
    if bisecting:
        # The boxes may still change, so proofs and checks are only guesses. The audit gets half of the idle workers.
        wanted = bisecting + reruns
        spare = checks.wanted[: strategy.width // 2] + boxes.spare + edge_proofs + checks.wanted
    else:
        wanted = edge_proofs + reruns + checks.wanted
        spare = boxes.spare + edge_proofs
    if strategy.effort == "all":
        wanted += _first_unrun(labelled_grid, observed, 2 * strategy.width)
    if not wanted:
        extents = [edge.extent for edge in edges]
        wanted += unrun_ends(labelled_grid, [*boxes.regions.values(), *extents], observed)

    is_hopeless = strategy.effort != "all" and _shows_one_hopeless_failure(observed, hopeless)
    if is_hopeless:  # only a corner that has not run could still change that
        wanted = boxes.wanted
        spare = []

    state = Survey(_regions(labelled_grid.grid, boxes, observed), edges, wanted, spare, checks.cut_short, passes_needed)
    if strategy.known_bad is not None:
        state = _with_known_bad(state, strategy.known_bad, evidence.get(strategy.known_bad), strategy.effort)
    return replace(
        state,
        wanted=list(dict.fromkeys(state.wanted)),
        spare=[cell for cell in dict.fromkeys(state.spare) if cell not in observed],
        is_dead_end=is_hopeless and not state.wanted,
    )


def _audit_if_due(
    labelled_grid: LabelledGrid,
    boxes: Partition,
    edges: list[Edge],
    observed: Observed,
    effort: Effort,
    ignored: frozenset[Outcome],
) -> Audit:
    """Return the audit of the boxes, or an empty one if this effort calls for none."""
    is_reproduced = any(outcome.failed and outcome not in ignored for outcome in observed.values())
    if effort == "all" or (effort == "quick" and is_reproduced):
        return Audit([], cut_short=False)

    believed = dict(boxes.regions)
    for outcome, mask in boxes.tentative.items():
        believed[outcome] = believed.get(outcome, 0) | mask
    # Nothing records why a cell ran, so all but the corners, and a few for each edge, are put down to the audit.
    spent = len(observed.keys() - boxes.corners) - _RUNS_PER_EDGE * len(edges)
    is_puzzled = PASS not in observed.values() or not is_reproduced
    checks = audit(labelled_grid, believed, observed, AUDIT_LIMIT - spent, is_puzzled=is_puzzled)
    if effort == "lean" and not is_puzzled:
        # Failing cells are checked for a backported fix, which the newest release would have too.
        wanted = [cell for cell in checks.wanted if not _fails_from_there_on(labelled_grid, believed, cell)]
        return checks._replace(wanted=wanted)
    return checks


def _fails_from_there_on(labelled_grid: LabelledGrid, regions: dict[Outcome, Mask], cell: Cell) -> bool:
    """Return whether a cell and all that are newer on any axis are believed to fail in one way."""
    grid = labelled_grid.grid
    newest = tuple(length - 1 for length in grid.shape)
    later = grid.box(cell, newest) & labelled_grid.runnable
    if not grid.has(later, newest):
        return False
    return any(outcome.failed and not later & ~mask for outcome, mask in regions.items())


def _first_unrun(labelled_grid: LabelledGrid, observed: Observed, count: int) -> list[Cell]:
    """Return the oldest runnable cells that have not run, at most `count` of them."""
    grid = labelled_grid.grid
    unrun = labelled_grid.runnable & ~grid.mask(observed)
    return list(itertools.islice(grid.cells(unrun), count))


def _shows_one_hopeless_failure(observed: Observed, hopeless: frozenset[Outcome]) -> bool:
    """Return whether all the cells that could run have failed in the same way, and that is a hopeless one."""
    outcomes = {outcome for outcome in observed.values() if not outcome.is_hole}
    return len(outcomes) == 1 and outcomes <= hopeless


def _regions(grid: Grid, boxes: Partition, observed: Observed) -> dict[Outcome, Mask]:
    """Return the cells of each outcome. One that ran in a box that is not settled counts for itself alone."""
    regions = dict(boxes.regions)
    if boxes.wanted:
        for cell, outcome in observed.items():
            regions[outcome] = regions.get(outcome, 0) | (1 << grid.position(cell))
    return regions


def _with_known_bad(state: Survey, known_bad: Cell, tally: Tally | None, effort: Effort) -> Survey:
    """Return the survey, changed so that the known-bad cell runs before all others, and ends it if it keeps passing."""
    if tally is None:
        return replace(state, wanted=[known_bad], spare=state.wanted)
    if not tally.outcome.passed:
        return state
    if tally.runs < max(state.passes_needed, repeats.confirming_runs(tally.seconds)):
        return replace(state, wanted=[known_bad], spare=state.wanted)
    if effort == "all":
        return replace(state, known_bad_passed=True)
    return replace(state, wanted=[], spare=[], known_bad_passed=True)

"""Which cells to run again, so that luck with a flaky repro does not put a boundary in the wrong place."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from vbisect.model.outcome import Tally
from vbisect.search import repeats
from vbisect.search.edges import Edge, sides_of
from vbisect.search.grid import Cell

Evidence = Mapping[Cell, Tally]  # all the runs of each cell so far


def cells_to_rerun(
    evidence: Evidence,
    edges: list[Edge],
    corners: Collection[Cell],
    repeat: int,
    confidence: float,
    most_confirming: int,
) -> tuple[list[Cell], int]:
    """Return the cells to run again, and how many passes in a row make a pass trustworthy.

    `corners` are those of the boxes that agree, and `repeat` is the least number of passes that the user asks for.
    """
    unconfirmed = list(_unconfirmed_sides(evidence, edges, most_confirming))
    rate = repeats.Rate.of(evidence.values(), repeat)
    if not rate.failures or (unconfirmed and not rate.passes):  # nothing has shown itself flaky so far
        return unconfirmed, repeat

    # The rate of failure comes first, since it tells how many passes are needed.
    if rate.failures < repeats.FAILURES_FOR_A_RATE:
        flaky = [cell for cell, tally in sorted(evidence.items()) if tally.flaky and tally.runs < repeats.MOST_RUNS]
        if flaky:
            return flaky, repeat
    passes_needed = max(repeat, rate.passes_needed(confidence))

    # The corners of a passing box vouch for all of it, so they are held to the same standard as the sides of an edge.
    vouching = list(dict.fromkeys(sides_of(edges)))
    vouching += sorted(cell for cell in corners if cell in evidence)
    maybe_lucky = [cell for cell in vouching if evidence[cell].outcome.passed and evidence[cell].runs < passes_needed]
    return maybe_lucky + unconfirmed, passes_needed


def _unconfirmed_sides(evidence: Evidence, edges: list[Edge], most_confirming: int) -> Iterator[Cell]:
    """Yield each side of an edge that has not yet run often enough to show whether it is flaky.

    Flakiness belongs to a failure, so the edges of one failure share its reruns between them.
    """
    edges_per_outcome = Counter(evidence[cell].outcome for cell in sides_of(edges))
    for edge in edges:
        sides = (edge.before, edge.after)
        sharing = min(edges_per_outcome[evidence[cell].outcome] for cell in sides if evidence[cell].failures)
        for cell in sides:
            reruns = min(most_confirming, repeats.runs_to_confirm(evidence[cell])) - 1
            if evidence[cell].runs < 1 + math.ceil(reruns / sharing):
                yield cell

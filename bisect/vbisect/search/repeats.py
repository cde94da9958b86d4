"""How many runs it takes to believe a result."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vbisect.model.outcome import Tally

MOST_RUNS = 400
MOST_CONFIRMING = 5
# A rate is not worth much until it rests on this many failures.
FAILURES_FOR_A_RATE = 8
# Without it, a rare bug's boundary is right only about as often as stated, and not reliably more.
_MARGIN = 3.0


def confirming_runs(seconds: float) -> int:
    """Return the number of runs for each side of a boundary that has shown no flakiness: fewer, the slower they are."""
    if seconds < 1:
        return MOST_CONFIRMING
    if seconds < 5:
        return 3
    return 2


def runs_to_confirm(tally: Tally) -> int:
    """Return the number of runs that confirm a cell's outcome. Two do for a timeout, or a plain measurement."""
    if tally.outcome.kind == "timeout" or tally.is_plain:
        return 2
    return confirming_runs(tally.seconds)


class Rate(NamedTuple):
    """A rate says how often a flaky bug shows, as the runs that failed and passed in the cells that have it."""

    failures: int
    passes: int
    cells: int

    @classmethod
    def of(cls, tallies: Iterable[Tally], repeat: int) -> Rate:
        """Return the rate in the cells that disagree with themselves.

        Cells that always failed are left out, which errs toward a low rate and so toward more runs.
        They count only if the user says that the repro is flaky, and no cell has shown it.
        """
        repeated = [tally for tally in tallies if tally.failures and tally.runs > 1]
        counted = [tally for tally in repeated if tally.flaky]
        if not counted and repeat > 1:
            counted = repeated
        runs = sum(tally.runs for tally in counted)
        failures = sum(tally.failures for tally in counted)
        return cls(failures, runs - failures, len(counted))

    def confidence(self, streak: int) -> float:
        """Return how sure it is that a cell which passed `streak` times in a row is free of the bug."""
        chance_of_luck = next(itertools.islice(self._chances_of_luck(), streak, None))
        return 1 - chance_of_luck

    def passes_needed(self, confidence: float) -> int:
        """Return how many passes in a row it takes to be this sure that a cell is free of the bug."""
        for streak, chance in zip(range(MOST_RUNS), self._chances_of_luck()):
            if chance <= 1 - confidence:
                return streak
        return MOST_RUNS

    def _chances_of_luck(self) -> Iterator[float]:
        """Yield the chance that a cell with the bug passes 0 times in a row, then 1, then 2, and so on.

        This is the beta-geometric tail, which allows for the rate being an estimate. Each flaky cell was one more
        chance for luck to stop the boundary early, hence the factor.
        """
        chance = _MARGIN * (self.cells + 2)
        for run in itertools.count(1):
            yield min(chance, 1.0)
            chance *= (self.passes + run) / (self.passes + run + self.failures)

"""How many runs it takes to believe a result."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vbisect.model.outcome import Tally

MOST_RUNS = 400
# A rate is not worth much until it rests on this many failures.
FAILURES_FOR_A_RATE = 8
# Without it, a rare bug's boundary is right only about as often as stated, and not reliably more.
_MARGIN = 3.0


def confirming_runs(seconds: float) -> int:
    """Runs for each side of a boundary that has shown no flakiness."""
    return 5 if seconds < 1 else 3 if seconds < 5 else 2


def runs_to_confirm(tally: Tally) -> int:
    return 2 if tally.outcome.kind == "timeout" or tally.is_plain else confirming_runs(tally.seconds)


class Rate(NamedTuple):
    """How often a flaky bug shows."""

    failures: int
    passes: int
    cells: int

    @classmethod
    def of(cls, tallies: Iterable[Tally], repeat: int) -> Rate:
        """From the cells that disagree with themselves.

        Cells that always failed are left out, which errs toward a low rate and so toward more runs.
        They count only if the user says that the repro is flaky, and no cell has shown it.
        """
        repeated = [tally for tally in tallies if tally.failures and tally.runs > 1]
        flaky = [tally for tally in repeated if tally.flaky] or (repeated if repeat > 1 else [])
        failures = sum(tally.failures for tally in flaky)
        return cls(failures, sum(tally.runs for tally in flaky) - failures, len(flaky))

    def confidence(self, streak: int) -> float:
        """That a cell which passed `streak` times in a row is free of the bug."""
        return 1 - next(itertools.islice(self._chances_of_luck(), streak, None))

    def passes_needed(self, confidence: float) -> int:
        chances = zip(range(MOST_RUNS), self._chances_of_luck())
        return next((streak for streak, chance in chances if chance <= 1 - confidence), MOST_RUNS)

    def _chances_of_luck(self) -> Iterator[float]:
        """For streaks from 0: the beta-geometric tail, which allows for the rate being an estimate.

        Each flaky cell was one more chance for luck to stop the boundary early, hence the factor.
        """
        chance = _MARGIN * (self.cells + 2)
        for run in itertools.count(1):
            yield min(chance, 1.0)
            chance *= (self.passes + run) / (self.passes + run + self.failures)

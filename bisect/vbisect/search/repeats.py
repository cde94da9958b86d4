"""How many runs it takes to believe a result."""

from __future__ import annotations

from collections.abc import Iterable

from vbisect.model.outcome import Tally

MOST_RUNS = 400
# A rate is not worth much until it rests on this many failures.
FAILURES_FOR_A_RATE = 8
# A boundary may move several times before it rests, and each stop is a new chance of a false pass.
_STOPS = 3


def confirming_runs(seconds: float) -> int:
    """Runs for each side of a boundary that has shown no flakiness."""
    return 5 if seconds < 1 else 3 if seconds < 5 else 2


def failure_counts(tallies: Iterable[Tally]) -> tuple[int, int]:
    """Failures and passes of the cells that disagree with themselves.

    Cells that always failed are left out, which errs toward a low rate and so toward more runs.
    """
    flaky = [tally for tally in tallies if tally.flaky]
    return sum(tally.failures for tally in flaky), sum(tally.runs - tally.failures for tally in flaky)


def chance_of_luck(failures: int, passes: int, streak: int) -> float:
    """The chance that a cell with this bug passes `streak` times in a row.

    This is the beta-geometric tail, which allows for the rate itself being an estimate.
    """
    chance = float(_STOPS)
    for run in range(1, streak + 1):
        chance *= (passes + run) / (passes + run + failures)
    return min(chance, 1.0)


def passes_needed(failures: int, passes: int, confidence: float) -> int:
    streak = 1
    while streak < MOST_RUNS and chance_of_luck(failures, passes, streak) > 1 - confidence:
        streak += 1
    return streak

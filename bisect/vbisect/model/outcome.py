"""What a cell showed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

Kind = Literal["pass", "fail", "crash", "timeout", "skip", "conflict", "uninstallable", "excluded", "unknown"]
FAILURES = frozenset({"fail", "crash", "timeout"})
HOLES = frozenset({"skip", "conflict", "uninstallable", "excluded"})


class Outcome(NamedTuple):
    """Equal outcomes mean the same behaviour. Only failures have a signature."""

    kind: Kind
    signature: str = ""

    @property
    def passed(self) -> bool:
        return self.kind == "pass"

    @property
    def failed(self) -> bool:
        return self.kind in FAILURES

    @property
    def is_hole(self) -> bool:
        return self.kind in HOLES


PASS = Outcome("pass")
SKIP = Outcome("skip")
UNKNOWN = Outcome("unknown")


class Tally(NamedTuple):
    """All runs of one environment. One failure outweighs any number of passes."""

    outcome: Outcome
    runs: int = 1
    failures: int = 0
    seconds: float = 0.0  # of the first run, so that decisions do not shift as runs are added
    is_plain: bool = False  # so far from the reference that one more run confirms it

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], seconds: float = 0.0) -> Tally:
        failures = [outcome for outcome in outcomes if outcome.failed]
        if failures:
            return cls(Counter(failures).most_common(1)[0][0], len(outcomes), len(failures), seconds)
        return cls(PASS if PASS in outcomes else outcomes[0], len(outcomes), 0, seconds)

    @property
    def flaky(self) -> bool:
        return 0 < self.failures < self.runs

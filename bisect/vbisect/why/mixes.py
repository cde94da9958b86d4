"""Running mixes of two releases through the probe and the judge that told the releases apart."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation, alike
from vbisect.model.environment import Environment, Wheel
from vbisect.model.findings import CodeChange
from vbisect.model.fingerprint import fingerprint
from vbisect.why.cure import CureSearch, OutOfBudget, Sighting
from vbisect.why.descriptions import described
from vbisect.why.differences import Alignment
from vbisect.why.suspicion import named_by_error

_SHORTEST_LIMIT_SECONDS = 5
_LIMIT_FACTOR = 4
_FEWEST_USEFUL_RUNS = 3
_MOST_UNTESTED = 2

# Given the files that differ from the bad release's, it returns the wheel of that mix.
WheelOfMix = Callable[[Mapping[str, bytes | None]], Wheel]


class Contrast(NamedTuple):
    """Two observations that differ in a culprit's release, with the probe that made them."""

    probe: Probe
    good: Observation
    bad: Observation


@dataclass
class Budget:
    """How many more runs may start, and until when."""

    runs: int
    deadline: float  # by `time.monotonic`

    def has_room_for(self, runs: int, seconds_each: float) -> bool:
        """Return whether so many runs are left, and would end in time."""
        return runs <= self.runs and time.monotonic() + runs * seconds_each < self.deadline


def changed_code(
    contrast: Contrast, alignment: Alignment, wheel_of: WheelOfMix, budget: Budget, *, is_fix: bool
) -> tuple[CodeChange, ...]:
    """Return the definitions that were seen to make the difference; or else, untested, those that the error names."""
    failure = _sighting(contrast.bad)
    mixes = _Mixes(contrast, wheel_of, budget)
    script = ""
    if contrast.probe.repro.script:
        script = contrast.probe.repro.script.content.decode(errors="replace")
    if mixes.fails_unmixed():
        cure = CureSearch(alignment, mixes.run, failure, script or failure.output).find()
        if cure:
            return tuple(
                described(alignment, each, cure.hunks, is_fix=is_fix, tested=True) for each in cure.differences
            )

    named = named_by_error(alignment.differences, failure.message)
    if not named and contrast.bad.outcome.kind == "crash":
        frames = "\n".join(contrast.probe.native_frames(contrast.bad))
        named = [each for each in alignment.differences if each.is_native and each.path.rpartition("/")[2] in frames]
    if len(named) > _MOST_UNTESTED:
        return ()
    return tuple(described(alignment, each, is_fix=is_fix, tested=False) for each in named)


class _Mixes:
    """Runs mixes within a budget."""

    def __init__(self, contrast: Contrast, wheel_of: WheelOfMix, budget: Budget) -> None:
        good, bad = contrast.good, contrast.bad
        assert good.environment and bad.environment
        self._bad = bad
        self._wheel_of = wheel_of
        self._budget = budget
        self._sightings: dict[str, Sighting] = {}
        # The old code may import a package that the new release no longer brings.
        self._environment: Environment = bad.environment.with_missing_from(good.environment)
        ended = [run.seconds for run in good.runs + bad.runs if not run.stopped]
        limit = min(contrast.probe.repro.timeout, max(_SHORTEST_LIMIT_SECONDS, _LIMIT_FACTOR * max(ended, default=0)))
        self._seconds = min(ended, default=limit)
        self._probe = contrast.probe.without_stored_runs()
        if self._probe.repro.compare != "memory":  # which may be measured up to the time limit
            self._probe = self._probe.with_judge(self._probe.judge, timeout=limit)

    def fails_unmixed(self) -> bool:
        """Return whether the mix with nothing put back fails as the bad release does, and there is room for more."""
        if not self._budget.has_room_for(_FEWEST_USEFUL_RUNS * self._probe.passes, self._seconds):
            return False
        control = self._observe({})
        if self._bad.outcome.kind == "timeout":  # under a shorter limit
            return control.outcome.kind == "timeout"
        return control.outcome.failed and alike(control, self._bad)

    def run(self, files: Mapping[str, bytes | None]) -> Sighting:
        """Return how a mix does. Raises OutOfBudget if it may not run."""
        key = fingerprint(sorted(files.items()))
        if key not in self._sightings:
            if not self._budget.has_room_for(1, self._seconds):
                raise OutOfBudget
            self._sightings[key] = _sighting(self._observe(files))
        return self._sightings[key]

    def _observe(self, files: Mapping[str, bytes | None]) -> Observation:
        """Run a mix, and take that from the budget."""
        observation = self._probe.confirm(self._environment.with_wheel(self._wheel_of(files)))
        self._budget.runs -= max(1, len(observation.runs))
        return observation


def _sighting(observation: Observation) -> Sighting:
    """Return what the search needs to know of an observation."""
    if observation.run is None:
        return Sighting(passed=False)
    output = observation.run.stdout + observation.run.stderr
    return Sighting(observation.outcome.passed, observation.message, output)

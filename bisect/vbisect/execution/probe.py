"""One repro and one judge: all that a search needs in order to try an environment."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from vbisect.execution.listener import Listener
from vbisect.execution.packages import Packages
from vbisect.execution.runner import Reuse, Runner
from vbisect.judges.observation import Judge, Observation
from vbisect.model.environment import Environment, Hole
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Declared, Release
from vbisect.model.repro import Repro, Run
from vbisect.model.request import Request
from vbisect.search import repeats
from vbisect.system.threads import parallel

T = TypeVar("T")
R = TypeVar("R")

Target = Request | Environment | Hole


@dataclass(frozen=True)
class Probe:
    """Resolves a target, runs the repro in it, and has the runs judged."""

    repro: Repro
    judge: Judge
    _runner: Runner
    _packages: Packages
    passes: int = 1  # in a row, before an environment counts as passing
    confidence: float = 0.99
    reuse: Reuse = "confirmed"
    most_confirming: int = repeats.MOST_CONFIRMING  # runs of one environment, to see whether its outcome is flaky

    def observe(self, target: Target, runs: int = 1, *, patient: bool = True) -> Observation:
        """Return the target's observation, with at least so many runs.

        Stored runs count, but by default only once a run of this call bears them out.
        Unless `patient`, a likely hang is not waited out.
        """
        return self._observe(target, lambda observation: len(observation.runs) >= runs, alone=False, patient=patient)

    def confirm(self, target: Target, runs: int = 1, *, patient: bool = True) -> Observation:
        """Return the target's observation, once it does not pass or has passed often enough to be believed.

        At least one of its runs had the machine to itself.
        """
        passes_needed = max(runs, self.passes)

        def is_enough(observation: Observation) -> bool:
            """Return whether there is no need for another run."""
            if len(observation.runs) >= passes_needed:
                return True
            return not all(outcome.passed for outcome in observation.outcomes)

        return self._observe(target, is_enough, alone=True, patient=patient)

    def with_passes(self, passes: int) -> Probe:
        """Return a probe that confirms a pass only after so many in a row."""
        return dataclasses.replace(self, passes=passes)

    def confirming_at_most(self, runs: int) -> Probe:
        """Return a probe that looks for flakiness with fewer runs, since others have already shown none."""
        return dataclasses.replace(self, most_confirming=runs)

    def confirming_runs(self, observation: Observation) -> int:
        """Return how many runs in all show whether an observation's outcome is flaky."""
        return min(self.most_confirming, repeats.confirming_runs(observation.tally.seconds))

    def guided(self) -> Probe:
        """Return a probe that is content with stored runs. What an answer rests on must be observed without it."""
        return dataclasses.replace(self, reuse="alone")

    def without_stored_runs(self) -> Probe:
        """Return a probe that sees only the runs of this call, and of the one that it resumes."""
        return dataclasses.replace(self, reuse="never")

    def with_judge(self, judge: Judge, **changes: object) -> Probe:
        """Return a probe with another judge, and with these fields of the repro changed."""
        return dataclasses.replace(self, judge=judge, repro=replace(self.repro, **changes))

    def wanting_any_failure(self) -> Probe:
        """Return a probe for which every failure is the wanted one, whatever `match` says."""

        def judge(environment: Environment, runs: tuple[Run, ...]) -> Observation:
            """Return this probe's observation, with its failure marked as wanted."""
            observation = self.judge(environment, runs)
            is_wanted = any(outcome.failed for outcome in observation.outcomes)
            return dataclasses.replace(observation, is_wanted_failure=is_wanted)

        return dataclasses.replace(self, judge=judge)

    def selecting(self, tests: Iterable[str]) -> Probe:
        """Return a probe under which the test runner runs just these functions and files, as far as it can."""
        return self.with_judge(self.judge, tests=tuple(sorted(set(tests))))

    def excusing(self, tests: Iterable[str]) -> Probe:
        """Return a probe under which pytest takes a failure of these node ids, and of no others, for a skip."""
        return self.with_judge(self.judge, excused=tuple(sorted(tests)))

    def native_frames(self, observation: Observation) -> tuple[str, ...]:
        """Return the native frames of the observation's crash. There are none without a crash, or without gdb."""
        if observation.outcome.kind == "crash" and observation.environment and observation.run:
            return self._runner.native_frames(observation.environment, self.repro, observation.run)
        return ()

    def anticipate(self, environment: Environment) -> None:
        """Learn beforehand which commands an environment's packages have, so that no run is made with the user's."""
        self._runner.anticipate(environment, self.repro)

    def visits(self, search: str) -> list[dict[str, str]]:
        """Return the cells that earlier calls of a search looked at."""
        return self._runner.visits(self.repro, search)

    def add_visit(self, search: str, cell: dict[str, str]) -> None:
        """Note that the search looks at the cell."""
        self._runner.add_visit(self.repro, search, cell)

    def resolve(self, target: Target) -> Environment | Hole:
        """Return what a request resolves to, and any other target as it is."""
        if isinstance(target, Request):
            return self._packages.resolve(target)
        return target

    def declared(self, environment: Environment) -> dict[str, Declared]:
        """Return the metadata of each package of the environment, by name."""
        return self._packages.declared(environment)

    def releases(self, name: str) -> list[Release]:
        """Return the releases of a package that the indexes list."""
        return self._packages.catalog.releases(name)

    def release(self, name: str, label: str) -> Release:
        """Return the release with this label, of a package that was resolved from the index."""
        return next(release for release in self.releases(name) if release.label == label)

    def installable(self, name: str, python: Interpreter) -> list[Release]:
        """Return the final releases of a package that this Python can have."""
        return self._packages.installable(name, python)

    @property
    def listener(self) -> Listener:
        """Return the listener that hears of progress."""
        return self._runner.listener

    @property
    def width(self) -> int:
        """Return how many runs can go on at once."""
        return self._runner.width

    def parallel_map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Return the function's result for each item, in order.

        It uses two threads for each worker, so that the next environments are being built while runs go on.
        """
        return parallel(function, items, 2 * self.width)

    def _observe(
        self, target: Target, is_enough: Callable[[Observation], bool], *, alone: bool, patient: bool
    ) -> Observation:
        """Return the target's observation, once `is_enough` accepts it and its measurement, if any, is settled."""
        environment = self.resolve(target)
        if isinstance(environment, Hole):
            return Observation(hole=environment)

        def is_settled(observation: Observation) -> bool:
            """Return whether there is no need for another run."""
            if not is_enough(observation):
                return False
            return observation.measurement is None or observation.measurement.settled

        if self.repro.compare:
            patient = True
        return self._runner.observe(
            environment, self.repro, self.judge, is_settled, alone=alone, patient=patient, reuse=self.reuse
        )

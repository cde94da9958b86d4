"""Testing requirements the way that they will be used: resolved today, at their lowest and newest."""

import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import Version

from vbisect.bisection.advice import keep_at
from vbisect.bisection.attribution import attribute
from vbisect.bisection.grid_search import Search
from vbisect.bisection.scanning import line, narrowed_culprit, scan
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation
from vbisect.model.environment import Environment, Hole, Wheel
from vbisect.model.findings import Trial
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Needs
from vbisect.model.request import Request
from vbisect.model.requirement import in_force, parsed, pin, without
from vbisect.model.specifiers import combined
from vbisect.pins.floors import floors_to_try_for_axis
from vbisect.planning.plan import Plan

Pins = tuple[str, ...]  # requirements that go together, such as ("numpy<2", "pandas>=1.5")

_MOST_REPAIRS = 8
_MOST_HOLES = 3  # stepped over in search of the lowest version that can be judged


def trial_of(
    pins: Pins,
    python: Interpreter | None,
    versions: dict[str, str],
    observation: Observation,
    *,
    count_tests: bool = False,
) -> Trial:
    """Return the report's record of a run with those pins. With `count_tests`, it says how many tests passed."""
    python_version = python.full_version if python else ""
    passed = 0
    if count_tests and observation.run and observation.run.tests:
        passed = observation.run.tests.passed
    signature = observation.message or observation.reason
    return Trial(pins, python_version, versions, observation.outcome.kind, signature, passed)


def installed_versions(observation: Observation, pins: Pins, axes: Iterable[str] = ()) -> dict[str, str]:
    """Return the versions that were installed of the axes' packages and of the pinned ones."""
    names = [*axes, *(parsed(text).name for text in pins)]
    return {name: observation.packages[name] for name in names if name in observation.packages}


class Attempt(NamedTuple):
    """One run of some pins, with everything at its newest or with one package at its lowest."""

    python: Interpreter
    lowest: str | None  # the package that was held at its lowest version, if any
    observation: Observation


@dataclass
class PinTester:
    """Runs the repro with pins added to the user's file, and tightens those that let a failure in."""

    probe: Probe
    plan: Plan
    search: Search  # of the plan, finished
    file: Needs  # what the user's file asks for
    wheels: Mapping[Interpreter, Sequence[Wheel]]  # of the file's own sources
    tries_lowest: bool = True
    trials: dict[tuple[Pins, str], Trial] = field(default_factory=dict, init=False)  # by pins and environment
    failures: list[Observation] = field(default_factory=list, init=False)
    pythons: list[Interpreter] = field(init=False)  # those on which the search saw a pass, or else all

    def __post_init__(self) -> None:
        self.probe = self.probe.wanting_any_failure()  # a pin has to keep out other failures too
        self.pythons = [python for python in self.plan.interpreters if self._passes_on(python)]
        if not self.pythons:
            self.pythons = self.plan.interpreters

    def request(self, python: Interpreter, pins: Sequence[str], *more: str) -> Request:
        """Return the request for the file and the matrix's packages, within the pins, and with `more` requirements."""
        plan = self.plan
        axes = [f"{name}[{','.join(sorted(plan.extras(name)))}]" for name in plan.releases]
        request = plan.base(python).under(self.file.rules).choosing(wheels=self.wheels[python]).choosing(axes)
        stated = without([wheel.name for wheel in request.wheels], self.file.requirements)
        # uv would take these, but the file must work with pip too.
        refused_by_pip = []
        for name in plan.releases:
            for release in self.probe.installable(name, python):
                if not release.pip_supports(python.version):
                    refused_by_pip.append(f"{release.name}!={release.label}")
        return request.adding([*stated, *more], [*self.file.constraints, *pins, *refused_by_pip])

    def observe(self, python: Interpreter, pins: Pins, *more: str) -> Observation:
        """Return how the repro does with the pins and `more` requirements, and record that as a trial."""
        observation = self.probe.confirm(self.request(python, pins, *more))
        versions = installed_versions(observation, pins, self.plan.releases)
        key = observation.environment.key if observation.environment else python.version
        self.trials[pins, key] = trial_of(pins, python, versions, observation)
        if observation.outcome.failed:
            self.failures.append(observation)
        return observation

    def first_failure(self, pins: Pins) -> Attempt | None:
        """Return the first attempt that fails, else the first whose newest versions could not run, else None.

        A hole never hides a failure.
        """
        first_hole = None
        for attempt in self._attempts(pins):
            outcome = attempt.observation.outcome
            if outcome.failed:
                return attempt
            if outcome.is_hole and not attempt.lowest and first_hole is None:
                first_hole = attempt
        return first_hole

    def tighten(self, pins: Pins, repairs: int = _MOST_REPAIRS, *, may_raise_floor: bool = True) -> Iterator[Pins]:
        """Yield the pins if they hold today, and else each stricter set that does, at most `repairs` steps away."""
        failure = self.first_failure(pins)
        if failure is None:
            yield pins
            return
        if not repairs or not failure.observation.outcome.failed:
            return
        if floor := self._floor_of_the_matrix(failure):
            # Older than anything that the user asked about: no use in finding out why it fails.
            yield from self.tighten(combined([*pins, floor]), repairs - 1, may_raise_floor=may_raise_floor)
            return

        raised_floor = None
        if may_raise_floor:
            raised_floor = self._raised_floor(failure, pins)
        culprit_pin = self._culprit_pin(failure)
        if raised_floor:
            yield from self._tighten_with(raised_floor, pins, repairs, may_raise_floor=True)
        if culprit_pin:
            yield from self._tighten_with(culprit_pin, pins, repairs, may_raise_floor=False)

    def _tighten_with(self, addition: str, pins: Pins, repairs: int, *, may_raise_floor: bool) -> Iterator[Pins]:
        """Yield each set of pins that holds once one more is added, unless that one changes nothing."""
        stricter = combined([*pins, addition])
        if stricter != pins:
            yield from self.tighten(stricter, repairs - 1, may_raise_floor=may_raise_floor)

    def _attempts(self, pins: Pins) -> Iterator[Attempt]:
        """Yield, for each Python, a run with the newest versions, and then runs with each axis at its lowest."""
        for python in self.pythons:
            newest = self.observe(python, pins)
            yield Attempt(python, None, newest)
            if not self.tries_lowest:
                continue
            for name in self.plan.releases:
                for label in self._resolvable_versions(name, python, pins)[:_MOST_HOLES]:
                    if label == newest.packages.get(name):
                        break
                    observation = self.observe(python, pins, pin(name, label))
                    yield Attempt(python, name, observation)
                    if not observation.outcome.is_hole:
                        break

    def _allowed_versions(self, name: str, python: Interpreter, pins: Pins) -> list[str]:
        """Return the versions of an axis's package that the pins and the file let in, oldest first."""
        in_file = self.file.requirements + self.file.constraints
        pinned = [bound for bound in in_force(pins, python) if bound.name == name]
        stated = [bound for bound in in_force(in_file, python) if bound.name == name]
        return floors_to_try_for_axis(self.probe, python, self.plan.releases[name][0], pinned, stated)

    def _resolvable_versions(self, name: str, python: Interpreter, pins: Pins) -> list[str]:
        """Return the allowed versions, from the lowest that can be installed beside the rest of the file."""

        def resolves(label: str) -> bool:
            """Return whether the file resolves with that release or an older one."""
            request = self.request(python, pins, f"{name}<={Version(label).public}")
            return not isinstance(self.probe.resolve(request), Hole)

        labels = self._allowed_versions(name, python, pins)
        if not labels or resolves(labels[0]):
            return labels
        return labels[bisect.bisect_left(labels, True, key=resolves) :]

    def _floor_of_the_matrix(self, failure: Attempt) -> str | None:
        """Return a floor at the start of an axis, if the failure is of a release before that."""
        name = failure.lowest
        if name is None:
            return None
        oldest = self.plan.releases[name][0]
        if Version(failure.observation.packages[oldest.name]) < oldest.version:
            return f"{name}>={oldest.version.public}"
        return None

    def _raised_floor(self, failure: Attempt, pins: Pins) -> str | None:
        """Return a floor from which on the package that failed at its lowest passes, if there is one."""
        python, name, observation = failure
        if name is None:
            return None
        failing = Version(observation.packages[name])
        labels = [label for label in self._allowed_versions(name, python, pins) if Version(label) >= failing]
        request = self.request(python, pins)
        search = scan(self.probe, line(name, labels, lambda label: request.adding([pin(name, label)]), request))
        if not search.state.edges:
            return None
        after_last_change = search.state.edges[-1].after
        if not search.evidence[after_last_change].outcome.passed:
            return None
        (position,) = after_last_change
        return f"{name}>={Version(labels[position]).public}"

    def _culprit_pin(self, failure: Attempt) -> str | None:
        """Return a pin against the change that sets the failure apart from the nearest pass, if one can be pinned."""
        bad = failure.observation.environment
        assert bad
        good = self._nearest_pass(bad, failure.lowest)
        if good is None:
            return None
        culprits = attribute(self.probe, good, failure.observation).culprits
        # The package that was held at its lowest comes last.
        for culprit in sorted(culprits, key=lambda culprit: culprit.name == failure.lowest):
            if culprit.before and culprit.after:
                exact = narrowed_culprit(self.probe, bad, culprit)
                return keep_at(self.probe, exact.name, exact.before or "", exact.after or "")
        return None

    def _nearest_pass(self, bad: Environment, lowest: str | None) -> Observation | None:
        """Return the search's pass that differs least from `bad`; if possible, not in the package `lowest`."""

        def distance(observation: Observation) -> tuple[bool, int]:
            """Return whether it differs in the package `lowest`, and in how many packages it differs."""
            assert observation.environment
            changed = observation.environment.differences(bad)
            return lowest in changed, len(changed)

        return min(self._passes_on(bad.python), key=distance, default=None)

    def _passes_on(self, python: Interpreter) -> list[Observation]:
        """Return the passes that the search saw on that Python."""
        passes = []
        for observation in self.search.observations.values():
            if observation.outcome.passed and observation.environment and observation.environment.python == python:
                passes.append(observation)
        return passes

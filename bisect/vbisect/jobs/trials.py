"""Testing requirements the way that they will be used: resolved today, at their lowest and newest."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import Version

from vbisect.errors import Stopped
from vbisect.jobs.advising import keep_at
from vbisect.jobs.attribution import attribute, differences
from vbisect.jobs.investigation import Investigation
from vbisect.jobs.planning import Plan
from vbisect.jobs.scanning import installable, last_good, scan
from vbisect.jobs.sources import wheels_for
from vbisect.model.environment import Hole, Request
from vbisect.model.findings import Trial
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Needs
from vbisect.model.narrowing import combined
from vbisect.model.requirement import allows, in_force, parsed, pin
from vbisect.outcomes.observation import Observation

Pins = tuple[str, ...]

_MOST_REPAIRS = 8


class Attempt(NamedTuple):
    python: Interpreter
    lowest: str | None  # the package that was held at its lowest version, if any
    seen: Observation


@dataclass
class Tester:
    plan: Plan
    search: Investigation
    file: Needs
    record: dict[tuple[Pins, str], Trial] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.lab, self.repro = self.search.lab, self.search.repro
        self.passes = self.search.state.passes_needed
        passing = [seen.environment for seen in self.search.observations.values() if seen.outcome.passed]
        pythons = [python for python in self.plan.pythons.values() if python]
        self.pythons = [python for python in pythons if any(e and e.python == python for e in passing)] or pythons

    def request(self, python: Interpreter, pins: Sequence[str], *more: str) -> Request:
        plan, needs = self.plan, self.plan.matrix.needs
        wheels = {w.name: w for w in wheels_for(self.lab, needs.sources + self.file.sources, python)}
        axes = [f"{name}[{','.join(sorted(plan.extras(name)))}]" for name in plan.releases]
        stated = [
            text
            for text in self.file.requirements
            if parsed(text).name not in wheels or parsed(text).name in plan.releases
        ]
        return Request(
            python,
            requirements=(*axes, *plan.others(needs.requirements), *stated, *plan.tools, *more),
            constraints=(*plan.others(needs.constraints), *self.file.constraints, *pins),
            wheels=tuple(wheel for wheel in wheels.values() if wheel.name not in plan.releases),
        )

    def observe(self, python: Interpreter, pins: Pins, *more: str) -> Observation:
        seen = self.lab.observe(self.request(python, pins, *more), self.repro, self.passes, until_failure=True)
        names = dict.fromkeys([*self.plan.releases, *(parsed(text).name for text in pins)])
        versions = {name: seen.packages[name] for name in names if name in seen.packages}
        key = seen.environment.key if seen.environment else python.version
        self.record[pins, key] = Trial(
            pins, python.version, versions, seen.outcome.kind, seen.outcome.signature or seen.reason
        )
        return seen

    def first_failure(self, pins: Pins) -> Attempt | None:
        return next((attempt for attempt in self._attempts(pins) if not attempt.seen.outcome.passed), None)

    def mend(self, pins: Pins, repairs: int = _MOST_REPAIRS, *, forward: bool = True) -> Iterator[Pins]:
        """The pins if they hold today; else whatever stricter ones do."""
        failure = self.first_failure(pins)
        if failure is None:
            yield pins
            return
        if not repairs or not failure.seen.outcome.failed:
            return
        name = failure.lowest
        oldest = self.plan.releases[name][0] if name in self.plan.releases else None
        if oldest and Version(failure.seen.packages[oldest.name]) < oldest.version:
            # Older than anything that the user asked about: no use in finding out why it fails.
            yield from self.mend(combined([*pins, f"{name}>={oldest.version.public}"]), repairs - 1, forward=forward)
            return
        raised = self._raised_floor(failure, pins) if forward else None
        for stricter, goes_on in [(raised, True), (self._culprit_pin(failure), False)]:
            if stricter and (merged := combined([*pins, stricter])) != pins:
                yield from self.mend(merged, repairs - 1, forward=goes_on)

    def _attempts(self, pins: Pins) -> Iterator[Attempt]:
        for python in self.pythons:
            newest = self.observe(python, pins)
            yield Attempt(python, None, newest)
            for name in self.plan.releases:
                lowest = self._lowest(name, python, pins)
                if lowest and lowest != newest.packages.get(name):
                    yield Attempt(python, name, self.observe(python, pins, pin(name, lowest)))

    def _allowed(self, name: str, python: Interpreter, pins: Pins) -> list[str]:
        """With no pin or floor of its own, a package is tested no further back than the matrix goes."""
        stated = self.file.requirements + self.file.constraints
        own, filed = ([b for b in in_force(texts, python) if b.name == name] for texts in (pins, stated))
        has_floor = any(spec.operator not in ("<", "<=", "!=") for bound in filed for spec in bound.specifier)
        axis = self.plan.releases[name]
        return [
            release.label
            for release in installable(self.lab, name, python)
            if not release.yanked
            and all(allows(bound, release.label) for bound in own + filed)
            and (release.version >= axis[0].version or ((own or has_floor) and any(f.is_wheel for f in release.files)))
        ]

    def _lowest(self, name: str, python: Interpreter, pins: Pins) -> str | None:
        def resolves(label: str) -> bool:
            return not isinstance(
                self.lab.resolve(self.request(python, pins, f"{name}<={Version(label).public}")), Hole
            )

        labels = self._allowed(name, python, pins)
        position = 0 if labels and resolves(labels[0]) else bisect.bisect_left(labels, True, key=resolves)
        return labels[position] if position < len(labels) else None

    def _raised_floor(self, failure: Attempt, pins: Pins) -> str | None:
        python, name, seen = failure
        if name is None:
            return None
        labels = [each for each in self._allowed(name, python, pins) if Version(each) >= Version(seen.packages[name])]
        found = scan(
            self.lab, self.repro, name, labels, lambda label: self.request(python, pins, pin(name, label)),
            self.passes, context=self.request(python, pins),
        )  # fmt: skip
        if self.lab.stopped:
            raise Stopped
        last = found.state.edges[-1].after if found.state.edges else None
        return f"{name}>={Version(labels[last[0]]).public}" if last and found.evidence[last].outcome.passed else None

    def _culprit_pin(self, failure: Attempt) -> str | None:
        bad = failure.seen.environment
        assert bad

        def distance(seen: Observation) -> tuple[int, int]:
            assert seen.environment
            changed = differences(seen.environment, bad)
            return failure.lowest in changed, len(changed)

        passing = (seen for seen in self.search.observations.values() if seen.outcome.passed)
        good = min(
            (seen for seen in passing if seen.environment and seen.environment.python == bad.python),
            key=distance,
            default=None,
        )
        if good is None:
            return None
        culprits = attribute(self.lab, self.repro, good, failure.seen, self.passes).culprits
        for culprit in sorted(culprits, key=lambda each: each.name == failure.lowest):
            if culprit.before and culprit.after:
                pair = last_good(self.lab, self.repro, bad, culprit.name, culprit.before, culprit.after, self.passes)
                return keep_at(self.lab, culprit.name, *pair)
        return None

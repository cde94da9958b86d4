"""Testing requirements the way that they will be used: resolved today, at their lowest and newest."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import Version

from vbisect.inquiry.advice import keep_at
from vbisect.inquiry.attribution import attribute
from vbisect.inquiry.grid_search import Search
from vbisect.inquiry.scanning import last_good, line, scan
from vbisect.judges.observation import Observation
from vbisect.model.environment import Hole, Wheel
from vbisect.model.findings import Trial
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Needs
from vbisect.model.narrowing import combined
from vbisect.model.request import Request
from vbisect.model.requirement import allows, in_force, parsed, pin, without
from vbisect.planning.plan import Plan
from vbisect.probe import Probe

Pins = tuple[str, ...]

_MOST_REPAIRS = 8


class Attempt(NamedTuple):
    python: Interpreter
    lowest: str | None  # the package that was held at its lowest version, if any
    seen: Observation


@dataclass
class Tester:
    probe: Probe
    plan: Plan
    search: Search
    file: Needs
    wheels: Mapping[Interpreter, Sequence[Wheel]]  # of the file's own sources
    record: dict[tuple[Pins, str], Trial] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        passing = [seen.environment for seen in self.search.observations.values() if seen.outcome.passed]
        pythons = self.plan.interpreters
        self.pythons = [python for python in pythons if any(e and e.python == python for e in passing)] or pythons

    def request(self, python: Interpreter, pins: Sequence[str], *more: str) -> Request:
        plan = self.plan
        axes = [f"{name}[{','.join(sorted(plan.extras(name)))}]" for name in plan.releases]
        request = plan.base(python).choosing(wheels=self.wheels[python]).choosing(axes)
        stated = without([wheel.name for wheel in request.wheels], self.file.requirements)
        return request.adding([*stated, *more], [*self.file.constraints, *pins])

    def observe(self, python: Interpreter, pins: Pins, *more: str) -> Observation:
        seen = self.probe.test(self.request(python, pins, *more))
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
            for release in self.probe.installable(name, python)
            if not release.yanked
            and all(allows(bound, release.label) for bound in own + filed)
            and (release.version >= axis[0].version or ((own or has_floor) and any(f.is_wheel for f in release.files)))
        ]

    def _lowest(self, name: str, python: Interpreter, pins: Pins) -> str | None:
        def resolves(label: str) -> bool:
            return not isinstance(
                self.probe.resolve(self.request(python, pins, f"{name}<={Version(label).public}")), Hole
            )

        labels = self._allowed(name, python, pins)
        position = 0 if labels and resolves(labels[0]) else bisect.bisect_left(labels, True, key=resolves)
        return labels[position] if position < len(labels) else None

    def _raised_floor(self, failure: Attempt, pins: Pins) -> str | None:
        python, name, seen = failure
        if name is None:
            return None
        labels = [each for each in self._allowed(name, python, pins) if Version(each) >= Version(seen.packages[name])]
        request = self.request(python, pins)
        found = scan(self.probe, line(name, labels, lambda label: request.adding([pin(name, label)]), request))
        last = found.state.edges[-1].after if found.state.edges else None
        return f"{name}>={Version(labels[last[0]]).public}" if last and found.evidence[last].outcome.passed else None

    def _culprit_pin(self, failure: Attempt) -> str | None:
        bad = failure.seen.environment
        assert bad

        def distance(seen: Observation) -> tuple[int, int]:
            assert seen.environment
            changed = seen.environment.differences(bad)
            return failure.lowest in changed, len(changed)

        passing = (seen for seen in self.search.observations.values() if seen.outcome.passed)
        peers = [seen for seen in passing if seen.environment and seen.environment.python == bad.python]
        good = min(peers, key=distance, default=None)
        if good is None:
            return None
        culprits = attribute(self.probe, good, failure.seen).culprits
        for culprit in sorted(culprits, key=lambda each: each.name == failure.lowest):
            if culprit.before and culprit.after:
                pair = last_good(self.probe, bad, culprit.name, culprit.before, culprit.after)
                return keep_at(self.probe, culprit.name, *pair)
        return None

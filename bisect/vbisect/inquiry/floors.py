"""Whether the lowest releases that a project allows really work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.version import Version

from vbisect.inquiry.attribution import attribute, exact_culprits
from vbisect.inquiry.scanning import line, narrowed_culprit, scan
from vbisect.judges.observation import Observation
from vbisect.model.findings import Bound, Culprit
from vbisect.model.outcome import PASS
from vbisect.model.request import Request, cutoff_for
from vbisect.model.requirement import allows, pins_of
from vbisect.probe import Probe, Target

_FARTHEST_BACK = timedelta(days=2 * 365)  # before its Python, where a dependency has no floor
_MOST_RAISES = 3


@dataclass(frozen=True)
class Floors:
    probe: Probe
    request: Request  # of the project today
    newest: Observation  # which passes
    tools: Mapping[str, str]  # the test tools, which stay as they are today
    direct: Mapping[str, str]  # the project's dependencies today, which stay so if they can

    def of(self, need: Requirement) -> Bound:
        labels, declared = self._allowed(need), floor_of(need)
        if not labels:
            return Bound(need.name, declared, None, None)
        first = self._with_partners({need.name: labels[0]})
        lowest = labels[0]
        if not first.outcome.passed:
            search = scan(
                self.probe, line(need.name, labels, lambda label: self._target({need.name: label}), self.request)
            )
            after_failures = search.terrain.grid.span(0, search.failing.bit_length(), len(labels))
            if not (passing := search.state.regions.get(PASS, 0) & after_failures):
                return Bound(need.name, declared, None, None if not search.failing else False)
            cell = search.terrain.grid.first(passing)
            failures = [each for _, each in sorted(search.observations.items()) if each.outcome.failed]
            first, lowest = (failures or [first])[0], labels[cell[0]]
        holds = not first.outcome.failed if declared else None
        partner = " and ".join(f"{each.name} {each.after or 'missing'}" for each in self._too_new(need.name, lowest))
        return Bound(need.name, declared, lowest, holds, partner, first.message or first.reason)

    def together(self, rows: Sequence[Bound]) -> tuple[list[Bound], str]:
        """The rows, with floors raised that fail only beside each other; and how that went."""
        found = {row.name: row for row in rows}
        too_new = [each for row in rows if row.lowest and row.declared for each in self._too_new(row.name, row.lowest)]
        partners = {each.name: each.before for each in too_new if each.before}
        for _ in range(_MOST_RAISES):
            lowest = {row.name: row.lowest for row in found.values() if row.lowest and row.declared}
            seen = self._with_partners({**partners, **lowest})
            if not seen.outcome.failed or not seen.environment:
                return list(found.values()), "pass" if seen.outcome.passed else f"cannot be tried: {seen.reason}"
            blamed = attribute(self.probe, self.newest, seen).culprits
            if not (culprit := next((each for each in blamed if each.name in lowest), None)):
                break
            exact = narrowed_culprit(
                self.probe, seen.environment, culprit, [each for each in lowest if each != culprit.name]
            )
            partner = " and ".join(f"{each.name} {each.after}" for each in blamed if each is not culprit and each.after)
            found[culprit.name] = replace(
                found[culprit.name], lowest=exact.before, holds=False, partner=partner, signature=seen.message
            )
        return list(found.values()), f"fail: {seen.message}"

    def _allowed(self, need: Requirement) -> list[str]:
        python, top = self.request.python, Version(self.newest.packages[need.name])
        releases = [
            r for r in self.probe.installable(need.name, python) if not r.yanked and r.suits_pip(python.version)
        ]
        if not floor_of(need):
            recent = (
                r
                for r in releases
                if not r.uploaded or r.uploaded > python.released - _FARTHEST_BACK or r.version == top
            )
            releases = [release for release in recent if any(file.is_wheel for file in release.files)]
        return [release.label for release in releases if allows(need, release.label) and release.version <= top]

    def _today(self, versions: Mapping[str, str]) -> Request:
        return self.request.adding(pins_of(versions)).keeping(self.newest.packages)

    def _target(self, versions: Mapping[str, str]) -> Target:
        seen = self._with_partners(versions)
        return seen.environment or self._today(versions)

    def _with_partners(self, versions: Mapping[str, str]) -> Observation:
        """With today's other packages, or if that fails, with those of its own day."""
        today = self.probe.observe(self._today(versions), self.probe.passes)
        if not today.outcome.failed:
            return today
        days = [r.uploaded for name in versions for r in self.probe.releases(name) if r.label == versions[name]]
        then = self.request.as_of(cutoff_for("era", self.request.python, days))
        for held in ({**self.direct, **self.tools}, self.tools):
            if (seen := self.probe.test(then.adding(pins_of({**held, **versions})))).outcome.passed:
                return seen
        return self.probe.test(self._today(versions))

    def _too_new(self, name: str, version: str) -> Sequence[Culprit]:
        """Today's packages with which that release fails, though it passes with older ones."""
        today, passing = self.probe.observe(self._today({name: version})), self._with_partners({name: version})
        if not today.outcome.failed or not passing.outcome.passed:
            return ()
        return exact_culprits(self.probe, passing, today, []).culprits


def floor_of(need: Requirement) -> str:
    floors = [spec.version.removesuffix(".*") for spec in need.specifier if spec.operator in (">=", ">", "~=", "==")]
    return max(floors, key=Version, default="")

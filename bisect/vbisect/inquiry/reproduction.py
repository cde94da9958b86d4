"""Letting runs decide which draft shows a report's bug, and between which releases."""

import dataclasses
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vbisect.inquiry.attribution import attribute
from vbisect.inquiry.rehearsal import Rehearsal, differing, repaired
from vbisect.judges.blunders import blunder
from vbisect.judges.observation import Observation
from vbisect.judges.symptom import Sign, lack_of, sign_of
from vbisect.model.environment import Hole
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Release
from vbisect.model.repro import Compare
from vbisect.model.requirement import pin
from vbisect.model.suspect import Suspect
from vbisect.model.symptom import Draft, Symptom
from vbisect.planning.scene import Scene
from vbisect.search.widening import outward

_MOST_REPORTED, _MOST_SUSPECTS, _MOST_POINTED_TO = 3, 3, 2


class Found(NamedTuple):
    rehearsal: Rehearsal
    bad: Scene  # which shows the bug
    good: Scene


class Miss(NamedTuple):
    reason: str
    rehearsal: Rehearsal
    scene: Scene
    was_seen: bool = False


class _Contrast(NamedTuple):
    good: Scene
    bad: Scene
    is_reported: bool  # the report says that it changed between the two


@dataclass
class Reproduction:
    symptom: Symptom
    suspects: Sequence[Suspect]
    pointed_to: Sequence[str]
    listed: Mapping[str, str]  # all that the report gives a version of
    python_for: Callable[[Sequence[Release], Interpreter], Interpreter | None]  # that one, if they fit it
    misses: list[Miss] = field(default_factory=list)

    def find(self, rehearsals: Iterable[Rehearsal], scenes: Sequence[Scene]) -> Found | Miss:
        """`scenes` are the reported ones."""
        passing = []
        for rehearsal in rehearsals:
            for scene in self._runnable(rehearsal, scenes):
                rehearsal = repaired(rehearsal, scene, self.symptom)
                if found := self._try(rehearsal, scene):
                    return found
                seen = rehearsal.see(scene)
                passing += [(rehearsal, scene)] if seen.outcome.passed else []
                if (
                    seen.run
                    and seen.outcome.failed
                    and (lack_of(rehearsal.draft, seen) or blunder(seen.outcome, seen.run))
                ):
                    break
        if not any(miss.was_seen for miss in self.misses):
            for rehearsal, scene in list({each.draft: (each, scene) for each, scene in reversed(passing)}.values())[
                ::-1
            ][:2]:
                if found := self._elsewhere(rehearsal, scene):
                    return found
        return min(self.misses, key=lambda miss: not miss.was_seen)

    def _runnable(self, rehearsal: Rehearsal, scenes: Sequence[Scene]) -> Iterator[Scene]:
        """First without holding what other releases of the suspect could not be installed with."""
        for scene in scenes[:_MOST_REPORTED]:
            free, (release,) = scene, scene.axes.values()
            releases = rehearsal.probe.installable(release.name, scene.python) if scene.held else []
            ends = [
                *self._suspect(release.name).good[-1:],
                *outward(releases, release, -1)[:1],
                release,
                *releases[-1:],
            ]
            for end in ends if scene.held else ():
                while isinstance(hole := rehearsal.probe.resolve(rehearsal.cast(free.at(end)).request), Hole):
                    if not (
                        blocking := [
                            name
                            for name in free.held
                            if re.search(rf"(?<![\w-]){re.escape(name)}[=<>\[ ]", hole.reason)
                            and name != end.name
                            and name not in self._dated
                        ]
                    ):
                        break
                    free = free.freeing(blocking)
            yield from [free] if free == scene else [free, scene]

    @property
    def _dated(self) -> set[str]:
        """Packages of which the report says what works and what does not."""
        return {each.name for each in self.suspects if each.good and each.bad}

    def _try(self, rehearsal: Rehearsal, scene: Scene) -> Found | None:
        rehearsal.probe.listener.phase(f"Trying a draft with {scene}")
        seen, found = rehearsal.see(scene), None
        if seen.outcome.passed and "crash" in self.symptom.complaints:  # which often takes a few tries
            seen = rehearsal.probe.test(rehearsal.cast(scene).request, max(3, rehearsal.matrix.repeat))
        elif seen.outcome.passed and rehearsal.matrix.repeat > 1:
            seen = rehearsal.probe.test(rehearsal.cast(scene).request)
        lack = lack_of(rehearsal.draft, seen) if seen.outcome.failed else ""
        sign = None if lack else sign_of(self.symptom, seen)
        is_doubted = all(release in self._suspect(name).good for name, release in scene.axes.items())
        if sign and (sign.is_sure or not is_doubted):
            found = self._contrast(rehearsal.seeking(match=sign.match), scene, sign)
        if not found and not is_doubted and seen.outcome.kind in ("pass", "timeout"):
            found = self._compare(rehearsal, scene, is_finished=seen.outcome.passed)
        if (
            not found
            and rehearsal.draft.fallback
            and seen.outcome.kind in ("pass", "fail")
            and not (lack or is_doubted)
        ):
            found = self._compare(
                dataclasses.replace(rehearsal, draft=rehearsal.draft.fallback), scene, is_finished=True
            )
        self.misses.append(
            Miss(lack or _why_not(seen, scene, sign, rehearsal.draft), rehearsal, scene, bool(sign and sign.is_sure))
        )
        return found

    def _contrast(self, rehearsal: Rehearsal, scene: Scene, sign: Sign) -> Found | None:
        """A release that passes proves that the failure is the packages' doing."""
        may_widen = sign.is_sure or (self.symptom.is_regression and not self.symptom.exceptions and not self._dated)
        for rank, (good, bad, is_reported) in enumerate(self._contrasts(rehearsal, scene)):
            if is_reported or may_widen:
                rehearsal.probe.listener.phase(f"Looking for a release that passes: {good}")
                seen = rehearsal.probe.test(rehearsal.cast(good).request)
                if seen.outcome.passed and rehearsal.see(bad).sought:
                    return Found(rehearsal, rehearsal.cast(bad), rehearsal.cast(good))
                if not rank and rehearsal.draft.fallback and seen.outcome.failed and not seen.sought:
                    break  # as with a linter, which exits 1 whenever it has something to say
        return None

    def _compare(self, rehearsal: Rehearsal, scene: Scene, *, is_finished: bool) -> Found | None:
        for compare in comparisons(self.symptom):
            contrasts = list(self._contrasts(rehearsal, scene))
            reported = [each for each in contrasts if each.is_reported]
            for good, bad, is_reported in reported or contrasts if is_finished or compare != "output" else ():
                if (
                    compare == "output"
                    or is_reported
                    or good.axes[(name := next(iter(good.axes)))].version < bad.axes[name].version
                    or self.symptom.headline
                ):
                    rehearsal.probe.listener.phase(f"Comparing its {compare} with that of {good}")
                    if telling := differing(rehearsal, compare, good, bad, self.symptom, is_reported=is_reported):
                        return Found(telling, rehearsal.cast(bad), rehearsal.cast(good))
                    if compare == "time" and rehearsal.see(good).outcome.kind == "timeout":
                        break
        return None

    def _contrasts(self, rehearsal: Rehearsal, scene: Scene) -> Iterator[_Contrast]:
        """Releases that may pass: the reported ones, then ever older ones of each suspect, then the newest."""
        packages, reported, older, newer = rehearsal.see(scene).packages, [], [], []
        suspects = [
            each for each in self.suspects if each.name in packages and (each.reported or each.name in scene.axes)
        ]
        for suspect in suspects[:_MOST_SUSPECTS]:
            releases = rehearsal.probe.installable(suspect.name, scene.python)
            if not (current := next((r for r in suspect.releases if r.label == packages[suspect.name]), None)):
                continue
            bad = scene.varying(current)
            fitting = [release for release in suspect.good if release in releases and release != current]
            reported += [_Contrast(bad.at(release), bad, True) for release in fitting[:_MOST_REPORTED]]
            is_told = suspect.is_blamed and not suspect.good
            older.append(
                [
                    _Contrast(bad.at(r), bad, is_told and not at)
                    for at, r in enumerate(outward(releases, current, -1))
                    if r not in fitting
                ]
            )
            newer += [_Contrast(bad.at(r), bad, False) for r in releases[-1:] if r.version > current.version]
        yield from reported
        yield from (each for depth in itertools.zip_longest(*older) for each in depth if each)
        yield from newer

    def _elsewhere(self, rehearsal: Rehearsal, scene: Scene) -> Found | None:
        """The reported cell passes, so the reporter had some other release than the one of its day."""
        if not self.symptom.exceptions and not {"crash", "hang"} & self.symptom.complaints:
            return None
        for bad in self._other_scenes(rehearsal, scene):
            rehearsal.probe.listener.phase(f"Trying a draft with {bad}")
            if (sign := sign_of(self.symptom, rehearsal.see(bad))) and sign.is_sure:
                sought, packages = rehearsal.seeking(match=sign.match), rehearsal.see(scene).packages
                good = bad.at(
                    *(r for name in bad.axes for r in sought.probe.releases(name) if r.label == packages[name])
                )
                nearer = self._contrast(sought, bad, sign) if bad.axes.keys() == scene.axes.keys() else None
                if nearer or sought.see(good).outcome.passed:
                    return nearer or Found(sought, sought.cast(bad), sought.cast(good))
        return None

    def _other_scenes(self, rehearsal: Rehearsal, scene: Scene) -> Iterator[Scene]:
        """As the report lists the other packages, or as they are today; then ever farther from their day."""
        probe, passing, request = rehearsal.probe, rehearsal.see(scene), rehearsal.cast(scene).request
        packages = passing.packages
        listed = [
            pin(name, version)
            for name, version in self.listed.items()
            if name in packages.keys() - scene.axes.keys() and any(r.label == version for r in probe.releases(name))
        ]
        for other in [request.adding(constraints=listed), request.as_of(None)]:
            if (sign := sign_of(self.symptom, seen := probe.observe(other))) and sign.is_sure:
                culprits = [each for each in attribute(probe, passing, seen).culprits if each.before]
                yield scene.at(*(r for each in culprits for r in probe.releases(each.name) if r.label == each.after))
        unnamed = [name for name in scene.axes if not self._suspect(name).bad]
        free = (packages.keys() - {*scene.axes, *scene.held}).union(unnamed)
        for name in [name for name in dict.fromkeys([*unnamed, *self.pointed_to]) if name in free][:_MOST_POINTED_TO]:
            releases = [r for r in probe.releases(name) if not r.version.is_prerelease or r.label == packages[name]]
            current = next(release for release in releases if release.label == packages[name])
            pairs = itertools.zip_longest(outward(releases, current, -1), outward(releases, current, 1))
            for other_scene in (scene.at(release) for pair in pairs for release in pair if release):
                # The reporter may have built from source what has wheels for older Pythons only.
                if python := self.python_for(list(other_scene.axes.values()), scene.python):
                    yield dataclasses.replace(other_scene, python=python)
        for name in scene.axes.keys() - unnamed:  # "from 3.8 on" may be a guess
            later = outward(probe.installable(name, scene.python), scene.axes[name], 1)
            yield from map(scene.at, later)

    def _suspect(self, name: str) -> Suspect:
        return next(each for each in self.suspects if each.name == name)


def comparisons(symptom: Symptom) -> list[Compare]:
    """What may differ between runs that all exit 0."""
    kinds: tuple[Compare, ...] = ("memory", "time")
    costs: list[Compare] = [kind for kind in kinds if kind in symptom.complaints]
    if symptom.headline.intersection(costs):
        return [kind for kind in costs if kind in symptom.headline]
    if {"crash", "hang"} & symptom.headline:
        return [kind for kind in costs if kind == "time"]
    return ["output"] if symptom.exceptions else [*costs, "output"]


def _why_not(seen: Observation, scene: Scene, sign: Sign | None, draft: Draft) -> str:
    where = f"{scene} on Python {scene.python.short_version}"
    if not seen.run or seen.outcome.is_hole:
        return f"the repro cannot run with {where}: {seen.reason}"
    if seen.outcome.passed:
        return f"the repro runs with {where}, and does not show what the report describes"
    if sign and sign.is_sure and draft.archive:
        return f"{os.path.basename(draft.archive)} does not build here either, with any tools that were tried, so the fault is in that release: {seen.message}"
    if sign and sign.is_sure:
        return f"the reported failure shows with {where}, but no release that was tried passes: {seen.message}"
    if found := re.search(r"NameError: name '(\w+)' is not defined|No module named '([\w.]+)'", seen.message):
        needs = " and ".join([f"`{found[1] or found[2]}`", *draft.absent[:8]])
        return f"the repro needs {needs}, which the report does not give"
    return f"the repro fails with {where}, but not in a way that the report describes: {seen.message}"

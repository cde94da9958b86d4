"""A source release that builds with no tools at all is itself the bug. This finds the release that began that."""

import bisect
import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vbisect.judges.observation import Observation
from vbisect.model.findings import Culprit
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Release, day_of_release
from vbisect.model.request import Request, cutoff_for
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.reading.symptom import Draft
from vbisect.triage.widening import OLDER, outward


class BrokenSource(NamedTuple):
    """The first release that does not build as reported, and the failed build of the reported one."""

    culprit: Culprit
    seen: Observation


def broken_source(
    runner: DraftRunner,
    python: Interpreter,
    reported: Release,
    releases: Sequence[Release],
    draft_of: Callable[[Release], Draft | None],
) -> BrokenSource | None:
    """Return where the builds of a package begin to fail as `runner` looks for, or None if none before is seen to work.

    Each release is built with the tools of its own day. `releases` are those with a source archive, oldest first.
    """

    def build(release: Release) -> Observation:
        """Return how the build of one release goes."""
        draft = draft_of(release)
        if draft is None:
            return Observation()
        runner.probe.listener.phase(f"Building {release}")
        request = Request(python).adding(draft.needs).as_of(cutoff_for("era", python, [release.day]))
        return dataclasses.replace(runner, draft=draft).probe.confirm(request)

    def builds(release: Release) -> bool:
        """Return whether a release was seen to build."""
        observation = build(release)
        return bool(observation.runs) and observation.outcome.passed

    seen = build(reported)
    good = next(filter(builds, outward(releases, reported, OLDER)), None)
    if good is None or not seen.is_wanted_failure:
        return None
    between = releases[releases.index(good) : releases.index(reported) + 1]
    first_bad = bisect.bisect_left(between, True, 1, len(between) - 1, key=lambda release: not builds(release))
    after = between[first_bad]
    if not build(after).is_wanted_failure:
        return None
    recovers = next((later.label for later in releases[releases.index(reported) + 1 :][:3] if builds(later)), "")
    released = day_of_release(releases, after.label)
    before = between[first_bad - 1].label
    culprit = Culprit(after.name, before, after.label, released=released, recovers=recovers, attributed=True)
    return BrokenSource(culprit, seen)

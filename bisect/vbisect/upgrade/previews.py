"""The environment with the pre-releases that are newer than what an upgrade has reached."""

from collections.abc import Collection, Sequence

from packaging.version import Version

from vbisect.execution.probe import Probe
from vbisect.model.environment import Environment, Hole
from vbisect.model.release import offered
from vbisect.model.requirement import pin
from vbisect.upgrade.requests import at_least, request_like


def with_prereleases(
    probe: Probe, reached: Environment, wanted: Sequence[str], names: Collection[str]
) -> tuple[Environment, list[str]]:
    """Return the environment with the newest pre-release of each of these packages, and a note on each that cannot be.

    Other packages move forward if they must, and never back.
    """
    request = request_like(probe, reached, wanted).adding(constraints=at_least(reached.from_index))
    ahead = reached
    notes = []
    for name in sorted(names):
        newest = max(offered(probe.releases(name)), key=lambda release: release.version, default=None)
        if not (newest and newest.version.is_prerelease and newest.version > Version(reached.packages[name])):
            continue
        attempt = request.adding([pin(name, newest.label)])
        resolved = probe.resolve(attempt)
        if isinstance(resolved, Hole):
            notes.append(f"{newest} was not tried, since it cannot be installed with the rest: {resolved.reason}")
        else:
            request = attempt
            ahead = resolved
    return ahead, notes

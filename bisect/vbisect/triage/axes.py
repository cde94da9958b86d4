"""From a reproduced report to the axes worth searching, and how far back each should reach."""

from collections.abc import Iterable

from vbisect.execution.probe import Probe
from vbisect.model.environment import Hole
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Release, offered
from vbisect.model.requirement import parsed
from vbisect.triage.contrast_search import Reproduced
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.widening import NEWER, OLDER, outward

_MOST_PARTNERS = 3
_MOST_STEPS_BACK = 3


def widened_to_the_fix(probe: Probe, reproduced: Reproduced) -> Reproduced:
    """Return the cells, changed so that a search can see the fix if the suspect's newest release does not pass.

    Either the held versions are in that release's way, and are freed; or another package has the fix, and is varied.
    """
    bad = reproduced.bad
    if len(bad.axes) > 1 or bad.python != reproduced.good.python:
        return reproduced
    newest = _newest_releases(probe, bad.axes, bad.python)
    if not newest:
        return reproduced
    at_newest = probe.observe(bad.at(*newest).request)
    if at_newest.outcome.passed:
        return reproduced
    if bad.held and not at_newest.is_wanted_failure:
        freed = reproduced._replace(bad=bad.freeing(bad.held), good=reproduced.good.freeing(bad.held))
        if _still_reproduces(probe, freed):
            return freed
    return _with_fixing_partner(probe, reproduced)


def _with_fixing_partner(probe: Probe, reproduced: Reproduced) -> Reproduced:
    """Return the cells with one more axis, if a newer release of another required package passes."""
    bad = reproduced.bad
    installed = probe.observe(bad.request).packages
    if probe.repro.compare in ("time", "memory"):
        return reproduced
    required = [parsed(text).name for text in bad.installs]
    partners = [name for name in required if name in installed and name not in bad.axes]
    for name in partners[:_MOST_PARTNERS]:
        current = probe.release(name, installed[name])
        upgraded = _upgraded(probe, bad, current)
        if upgraded is None or not probe.observe(upgraded.request).outcome.passed:
            continue
        wider = reproduced._replace(bad=bad.at(current), good=reproduced.good.at(current))
        if _still_reproduces(probe, wider):
            return wider
    return reproduced


def _upgraded(probe: Probe, cell: DraftCell, current: Release) -> DraftCell | None:
    """Return the cell with the latest release of a partner that is found to resolve, or None."""
    newest = _newest_releases(probe, [current.name], cell.python)
    # Its newest release may refuse the suspect's.
    nearer = outward(probe.installable(current.name, cell.python), current, NEWER)
    for release in [*newest, *reversed(nearer)]:
        if release.version > current.version and not isinstance(probe.resolve(cell.at(release).request), Hole):
            return cell.at(release)
    return None


def _still_reproduces(probe: Probe, reproduced: Reproduced) -> bool:
    """Return whether the bad cell shows the reported failure, and the good one passes."""
    if not probe.observe(reproduced.bad.request).is_wanted_failure:
        return False
    return probe.observe(reproduced.good.request).outcome.passed


def _newest_releases(probe: Probe, names: Iterable[str], python: Interpreter) -> list[Release]:
    """Return the newest release that is installable and not yanked, of each package that has one."""
    newest = []
    for name in names:
        newest += offered(probe.installable(name, python))[-1:]
    return newest


def oldest_worth_trying(probe: Probe, reproduced: Reproduced) -> dict[str, Release]:
    """Return the release at which each axis should start: one from before the bug, if there is one nearby."""
    oldest = {}
    for position, (name, bad_release) in enumerate(reproduced.bad.axes.items()):
        good_release = reproduced.good.axes[name]
        if position == 0 and good_release == bad_release and reproduced.good.python == reproduced.bad.python:
            oldest[name] = _earlier_passing_release(probe, reproduced.bad, bad_release) or bad_release
        else:
            oldest[name] = min(bad_release, good_release, key=lambda release: release.version)
    return oldest


def _earlier_passing_release(probe: Probe, cell: DraftCell, start: Release) -> Release | None:
    """Return a release not long before `start` with which the cell passes, or None."""
    earlier = outward(probe.installable(start.name, cell.python), start, OLDER)
    for release in earlier[:_MOST_STEPS_BACK]:
        if probe.observe(cell.at(release).request).outcome.passed:
            return release
    return None

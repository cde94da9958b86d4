"""Following a bug to the releases that need a later Python than the report's."""

import dataclasses
from collections.abc import Callable, Sequence

from vbisect.bisection.scanning import line, scan
from vbisect.execution.probe import Probe
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Release, offered
from vbisect.triage.draft_cell import DraftCell

# Given releases and a Python, it returns that Python if they fit it, or else the nearest that they do.
PythonFor = Callable[[Sequence[Release], Interpreter], Interpreter | None]

_MOST_PYTHONS = 4


def fix_on_a_later_python(probe: Probe, cell: DraftCell, python_for: PythonFor) -> tuple[DraftCell, DraftCell] | None:
    """Return a cell with the bug and one with a later release that passes, both on one later Python; or None.

    The bug is carried from Python to Python by a release that installs on both, and must show on both.
    """
    name = next(iter(cell.axes))
    for _ in range(_MOST_PYTHONS):
        last = offered(probe.installable(name, cell.python))[-1:]
        final = [release for release in probe.releases(name) if not (release.yanked or release.version.is_prerelease)]
        later = [release for release in final if last and release.version > last[0].version]
        if not later or not probe.observe(cell.at(*last).request).is_wanted_failure:
            return None
        python = python_for([*last, later[-1]], cell.python) or python_for([*last, later[0]], cell.python)
        if python is None or python.series <= cell.python.series:
            return None
        cell = dataclasses.replace(cell, python=python).at(*last).freeing(cell.held)
        if not probe.observe(cell.request).is_wanted_failure:
            return None
        newest = cell.at(offered(probe.installable(name, python))[-1])
        if probe.confirm(newest.request).outcome.passed:
            return cell, newest
    return None


def first_passing(probe: Probe, bad: DraftCell, good: DraftCell) -> Release | None:
    """Return the release from which on the bug is gone, between two cells that differ in their first axis."""
    name = next(iter(bad.axes))
    releases = {
        release.label: release
        for release in offered(probe.installable(name, bad.python))
        if bad.axes[name].version <= release.version <= good.axes[name].version
    }
    labels = list(releases)
    search = scan(probe, line(name, labels, lambda label: bad.at(releases[label]).request, bad.request))
    for edge in reversed(search.state.edges):
        if search.change(edge) == "recovers":
            return releases[labels[edge.after[0]]]
    return None

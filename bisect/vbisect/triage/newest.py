"""Whether the newest releases still have a report's bug."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from vbisect.bisection.attribution import attribute
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation
from vbisect.model.findings import Culprit, Trial
from vbisect.model.matrix import PYTHON
from vbisect.model.release import newest_of
from vbisect.model.requirement import parsed
from vbisect.pins.trials import trial_of
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.later_pythons import PythonFor
from vbisect.triage.reported_part import is_reworded


class Newest(NamedTuple):
    """A trial of the newest releases, which names each other package that a pass depends on."""

    trial: Trial
    persists: bool


def try_newest(
    probe: Probe, bad: DraftCell, seen: Observation, culprits: Sequence[Culprit], python_for: PythonFor
) -> Newest:
    """Return how the newest releases do, on another Python if they need one. `seen` is the reported failure."""
    culprit_names = [culprit.name for culprit in culprits if culprit.after and culprit.name != PYTHON]
    newest = [newest_of(probe.releases(name)) for name in dict.fromkeys([*bad.axes, *culprit_names])]
    python = python_for(newest, bad.python) or bad.python
    cell = dataclasses.replace(bad, python=python).at(*newest)
    today = probe.confirm(cell.request.as_of(None))
    if today.hole:
        cell = cell.freeing(cell.held)
        today = probe.confirm(cell.request.as_of(None))
    versions = {release.name: release.label for release in newest}
    if today.outcome.passed:
        versions |= {name: today.packages[name] for name in _newer_companions(probe, cell, seen, today)}
    return Newest(trial_of((), python, versions, today), today.is_wanted_failure or is_reworded(seen, today))


def _newer_companions(probe: Probe, cell: DraftCell, seen: Observation, today: Observation) -> list[str]:
    """Return the other packages without whose newer releases the newest ones were not seen to pass."""
    with_old = probe.observe(cell.request.as_of(None).keeping(seen.packages))
    if with_old.is_wanted_failure:
        names = [culprit.name for culprit in attribute(probe, with_old, today).culprits]
        return [name for name in names if name in today.packages]
    # One that the draft uses itself may have had to move.
    used = [parsed(text).name for text in cell.installs]
    kept = today
    if with_old.outcome.passed:
        kept = with_old
    return [name for name in used if name in today.packages and kept.packages.get(name) != seen.packages.get(name)]

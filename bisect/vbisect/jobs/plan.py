"""`vbisect plan`: the grid as far as it is known without running anything."""

from __future__ import annotations

from msgspec.structs import replace

from vbisect.jobs.describing import blank_findings, grid_cells
from vbisect.jobs.planning import make_plan
from vbisect.jobs.run import with_plan
from vbisect.lab import Lab
from vbisect.model.findings import Findings
from vbisect.model.matrix import Matrix


def plan(lab: Lab, matrix: Matrix) -> Findings:
    planned = make_plan(lab, matrix)
    blank = blank_findings(lab, "plan", None, filter(None, planned.pythons.values()))
    cells = grid_cells(planned.terrain, {}, {}, planned.reasons, planned.forced)
    return replace(with_plan(blank, planned), cells=cells, complete=False)

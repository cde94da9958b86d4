"""`vbisect show` and `vbisect shell`: one cell, looked at or worked in."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from vbisect.errors import Inconclusive, InputError
from vbisect.formats.text import did_you_mean
from vbisect.jobs.describing import blank_findings, cell_result, cell_warnings
from vbisect.jobs.planning import Plan, make_plan
from vbisect.jobs.repro import with_repro
from vbisect.jobs.run import with_plan
from vbisect.lab import Lab
from vbisect.model.environment import Hole, Unavailable
from vbisect.model.findings import CellResult, Findings
from vbisect.model.matrix import PYTHON, Matrix
from vbisect.model.repro import Repro
from vbisect.search.grid import Cell


def show(lab: Lab, matrix: Matrix, command: Sequence[str], versions: Mapping[str, str]) -> Findings:
    def job(repro: Repro) -> Findings:
        plan, cell = _plan_of_one(lab, matrix, versions, repro)
        labels = plan.terrain.versions(cell)
        if hole := plan.hole_at(cell):
            result, warnings = CellResult(labels, hole.kind, "", False, 0, 0, hole.reason), []
        else:
            seen = lab.observe(plan.request(cell), repro, matrix.repeat, until_failure=True)
            crashed = seen.environment if seen.outcome.kind == "crash" else None
            result = cell_result(labels, seen, repro, frames=lab.native_frames(crashed, repro) if crashed else ())
            warnings = cell_warnings([seen])
        blank = with_plan(blank_findings(lab, "show", repro, filter(None, plan.pythons.values())), plan)
        inconclusive = "it cannot run" if not result.runs else ""
        return replace(blank, cells=(result,), warnings=(*blank.warnings, *warnings), inconclusive=inconclusive)

    return with_repro(lab, matrix, command, [axis.name for axis in matrix.packages], job)


@contextlib.contextmanager
def private_environment(lab: Lab, matrix: Matrix, versions: Mapping[str, str], repro: Repro | None) -> Iterator[Path]:
    """A copy of the cell's environment, to change at will."""
    plan, cell = _plan_of_one(lab, matrix, versions, repro)
    found = plan.hole_at(cell) or lab.resolve(plan.request(cell))
    try:
        if isinstance(found, Hole):
            raise Unavailable(found)
        with lab.machine.shelf.lend_copy(found) as loan:
            yield loan.root
    except Unavailable as trouble:
        hint = (
            "--force installs it anyway"
            if trouble.hole.kind == "conflict"
            else "`vbisect plan` shows the cells that run"
        )
        raise Inconclusive(f"that cell is {trouble.hole.kind}: {trouble.hole.reason}", hint) from None


def _plan_of_one(lab: Lab, matrix: Matrix, versions: Mapping[str, str], repro: Repro | None) -> tuple[Plan, Cell]:
    """Any release will do, in the matrix or beyond it."""
    names = [PYTHON, *(axis.name for axis in matrix.packages)]
    for name in versions:
        if name not in names:
            raise InputError(
                f"`{name}` is not an axis", did_you_mean(name, names) or f"the axes are {', '.join(names[1:])}"
            )
    packages = tuple(
        dataclasses.replace(axis, versions=(versions[axis.name],), where="") if axis.name in versions else axis
        for axis in matrix.packages
    )
    python = (versions[PYTHON],) if PYTHON in versions else matrix.python
    if not python:  # the one that a search of the whole matrix would choose
        python = tuple(make_plan(lab, matrix, repro).pythons)
    plan = make_plan(
        lab, dataclasses.replace(matrix, packages=packages, python=python, known_bad={}, exclude=()), repro
    )
    for name, labels in plan.axes.items():
        if len(labels) > 1:
            raise InputError(f"which version of {name}?", f"add one, such as {name}=={labels[-1]}")
    return plan, plan.terrain.grid.cell(0)

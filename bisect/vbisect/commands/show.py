"""`vbisect show` and `vbisect shell`: one cell, looked at or worked in."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path

from vbisect.commands.question import Question
from vbisect.commands.results import Shown
from vbisect.environments.shelf import Shelf
from vbisect.errors import Inconclusive, InputError
from vbisect.formats.text import did_you_mean
from vbisect.model.environment import Hole
from vbisect.model.matrix import PYTHON, Matrix
from vbisect.model.repro import Repro
from vbisect.planning.plan import Plan
from vbisect.planning.planner import Planner
from vbisect.runner import Runner
from vbisect.search.grid import Cell


def show(question: Question, planner: Planner, runner: Runner, versions: Mapping[str, str]) -> Iterator[Shown]:
    probe = question.probe(question.axes, runner, planner.packages)
    plan, cell = _plan_of_one(planner, question.matrix, versions, probe.repro)
    seen = None if plan.hole_at(cell) else probe.test(plan.request(cell))
    yield Shown(plan, probe.repro, seen, probe.native_frames(seen) if seen else ())


@contextlib.contextmanager
def private_environment(
    planner: Planner, shelf: Shelf, matrix: Matrix, versions: Mapping[str, str], repro: Repro
) -> Iterator[Path]:
    """A copy of the cell's environment, to change at will."""
    plan, cell = _plan_of_one(planner, matrix, versions, repro)
    found = plan.hole_at(cell) or planner.packages.resolve(plan.request(cell))
    with contextlib.nullcontext(found) if isinstance(found, Hole) else shelf.lend_copy(found) as loan:
        if isinstance(loan, Hole):
            hint = (
                "--force installs it anyway" if loan.kind == "conflict" else "`vbisect plan` shows the cells that run"
            )
            raise Inconclusive(f"that cell is {loan.kind}: {loan.reason}", hint)
        yield loan.root


def _plan_of_one(planner: Planner, matrix: Matrix, versions: Mapping[str, str], repro: Repro) -> tuple[Plan, Cell]:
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
        python = tuple(planner.plan(matrix, repro).pythons)
    plan = planner.plan(dataclasses.replace(matrix, packages=packages, python=python, known_bad={}, exclude=()), repro)
    for name, labels in plan.axes.items():
        if len(labels) > 1:
            raise InputError(f"which version of {name}?", f"add one, such as {name}=={labels[-1]}")
    return plan, plan.terrain.grid.cell(0)

"""`vbisect show` and `vbisect shell`: one cell, looked at or worked in."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path

from vbisect.commands.question import Question, comparing
from vbisect.commands.results import ShowResult
from vbisect.commands.session import Session
from vbisect.environments.venv_pool import VenvPool
from vbisect.errors import Inconclusive, InputError
from vbisect.execution.packages import Packages
from vbisect.model.environment import Hole
from vbisect.model.matrix import Matrix
from vbisect.model.repro import Repro
from vbisect.planning.plan import Plan
from vbisect.planning.planner import Planner, fixed_at
from vbisect.search.grid import Cell


def show(question: Question, session: Session, versions: Mapping[str, str]) -> Iterator[ShowResult]:
    """Run the one cell that has these versions, and yield what it showed."""
    probe = question.probe(question.axes, session.runner, session.packages)
    plan, cell = _plan_of_one(session.planner, question.matrix, versions, probe.repro)
    if question.matrix.compare:
        probe = comparing(probe, session.planner, session.planner.plan(question.matrix, probe.repro))
    if plan.hole_at(cell):
        yield ShowResult(plan, probe.repro, None)
        return
    observation = probe.confirm(plan.request(cell))
    yield ShowResult(plan, probe.repro, observation, probe.native_frames(observation))


@contextlib.contextmanager
def private_environment(
    planner: Planner, packages: Packages, venv_pool: VenvPool, matrix: Matrix, versions: Mapping[str, str], repro: Repro
) -> Iterator[Path]:
    """Yield the folder of a copy of the cell's environment, to change at will. Raises Inconclusive at a hole."""
    plan, cell = _plan_of_one(planner, matrix, versions, repro)
    environment = plan.hole_at(cell) or packages.resolve(plan.request(cell))
    if isinstance(environment, Hole):
        raise _hole_error(environment)
    with venv_pool.acquire(environment, is_private=True) as lease:
        if isinstance(lease, Hole):
            raise _hole_error(lease)
        yield lease.root


def _hole_error(hole: Hole) -> Inconclusive:
    """Return the error that says why the cell has no environment."""
    message = f"that cell is {hole.kind}: {hole.reason}"
    if hole.kind == "conflict":
        return Inconclusive(message, "--force installs it anyway")
    return Inconclusive(message, "`vbisect plan` shows the cells that run")


def _plan_of_one(planner: Planner, matrix: Matrix, versions: Mapping[str, str], repro: Repro) -> tuple[Plan, Cell]:
    """Return a plan of just the cell with these versions, and that cell. They need not be in the matrix."""
    fixed = fixed_at(matrix, versions)
    python = fixed.python or tuple(planner.plan(matrix, repro).pythons)  # as a search of the whole matrix would choose
    plan = planner.plan(dataclasses.replace(fixed, python=python), repro)
    for name, labels in plan.axes.items():
        if len(labels) > 1:
            raise InputError(f"which version of {name}?", f"add one, such as {name}=={labels[-1]}")
    return plan, plan.labelled_grid.grid.cell(0)

"""`vbisect run` and `vbisect plan`: a matrix searched, or only laid out."""

import dataclasses
from collections.abc import Iterator

from vbisect.commands.question import Question, comparing
from vbisect.inquiry.leads import find_leads
from vbisect.inquiry.matrix_search import Searched, investigate
from vbisect.planning.plan import Plan
from vbisect.planning.planner import Planner
from vbisect.runner import Runner


def run(question: Question, planner: Planner, runner: Runner) -> Iterator[Searched]:
    probe = question.probe(question.axes, runner, planner.packages)
    plan = planner.plan(question.matrix, probe.repro)
    for found in investigate(probe := comparing(probe, planner, plan), plan, question.effort):
        yield found
    if not plan.matrix.compare and not found.trouble:
        search = found.search
        named = {
            ", ".join(map(" ".join, search.terrain.versions(cell).items())): seen
            for cell, seen in sorted(search.observations.items())
        }
        yield dataclasses.replace(found, leads=find_leads(probe, named, may_run=not search.failing))


def lay_out(question: Question, planner: Planner, runner: Runner) -> Iterator[Plan]:
    yield planner.plan(question.matrix)

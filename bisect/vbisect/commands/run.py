"""`vbisect run` and `vbisect plan`: a matrix searched, or only laid out."""

from collections.abc import Iterator

from vbisect.commands.question import Question
from vbisect.inquiry.matrix_search import Searched, investigate
from vbisect.planning.plan import Plan
from vbisect.planning.planner import Planner
from vbisect.runner import Runner


def run(question: Question, planner: Planner, runner: Runner) -> Iterator[Searched]:
    probe = question.probe(question.axes, runner, planner.packages)
    return investigate(probe, planner.plan(question.matrix, probe.repro), question.effort)


def lay_out(question: Question, planner: Planner, runner: Runner) -> Iterator[Plan]:
    yield planner.plan(question.matrix)

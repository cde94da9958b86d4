"""`vbisect verify --fix .` in a project's folder: the tests get its test dependencies, and today's packages."""

import dataclasses
from collections.abc import Iterator

from vbisect.blame.sides import resolve_side
from vbisect.commands.first_run import settled
from vbisect.commands.project import ProjectOptions, ProjectReader, SetUp, on_python
from vbisect.commands.question import Question
from vbisect.commands.results import VerifyResult
from vbisect.commands.session import Session
from vbisect.commands.verify import Fix, verify
from vbisect.execution.probe import Probe
from vbisect.model.environment import Environment
from vbisect.model.matrix import Needs
from vbisect.model.request import Request
from vbisect.model.rules import Rules


def verify_project(question: Question, session: Session, fix: Fix, options: ProjectOptions) -> Iterator[VerifyResult]:
    """Yield what `verify` does, for the project in this folder against its last release."""
    project = options.project
    assert project
    python = session.pythons.only(question.matrix, [])
    reader = ProjectReader(session, options, question.matrix.needs, python)
    set_up = reader.set_up(on_python(question, python), may_import_folder=False)
    set_up.require_command()

    def with_the_fix(set_up: SetUp) -> tuple[Environment, Probe]:
        """Return today's environment with this folder's wheel, which should pass, and a probe for it."""
        needs = set_up.question.matrix.needs
        wheels = session.sources.wheels(needs.sources, python)
        request = Request.of(python, needs, set_up.question.repro.tools, wheels)
        probe = set_up.question.probe([wheel.name for wheel in wheels], session.runner, session.packages)
        return resolve_side(session.packages, request, "fixed"), probe

    set_up, _ = settled(session, reader, set_up, with_the_fix)
    matrix = set_up.question.matrix
    # The fix may be a change to the project's own requirements, so the last release must not get those.
    needs = Needs(
        requirements=tuple(text for text in matrix.needs.requirements if text not in project.direct),
        constraints=matrix.needs.constraints,
        sources=tuple(source for source in matrix.needs.sources if source not in project.itself),
        rules=Rules(overrides=matrix.needs.rules.overrides),
    )
    matrix = dataclasses.replace(matrix, needs=needs)
    if "resolve" not in matrix.places:
        matrix = dataclasses.replace(matrix, resolve="today")
    for result in verify(dataclasses.replace(set_up.question, matrix=matrix), session, fix):
        yield dataclasses.replace(result, using=set_up.described([python]))

"""The command line of `vbisect bounds`."""

import dataclasses
import functools
from argparse import Namespace

from vbisect.cli.asking import ask
from vbisect.cli.options import read_fetch
from vbisect.cli.output import deliver
from vbisect.cli.project_flags import ProjectQuestion, read_pin_file, read_project_question, take_in_settings
from vbisect.commands.bounds import BoundsOptions
from vbisect.commands.bounds import bounds as bounds_command
from vbisect.errors import InputError
from vbisect.formats.project.pyproject import PLAIN, lists_in
from vbisect.formats.requirements import read_requirements
from vbisect.model.matrix import Needs
from vbisect.pins.testable_floors import with_floors


def bounds(arguments: Namespace) -> int:
    """Test the lower bounds of the direct dependencies, print the report, and return the exit code."""
    take_in_settings(arguments)
    question = read_project_question(arguments)
    project = question.options.project
    is_in_wheel = bool(project and project.itself and PLAIN not in lists_in(project.workspace.project.document))
    direct, notes = _written_dependencies(arguments, question, is_in_wheel=is_in_wheel)
    matrix = dataclasses.replace(question.matrix, needs=Needs.join([question.matrix.needs, Needs(notes=notes)]))
    file = read_pin_file(arguments, question)
    options = BoundsOptions(question.options, direct, is_in_wheel, file, arguments.check, arguments.write)
    findings = ask(functools.partial(bounds_command, options=options), arguments, matrix, question.words)
    gate_failed = arguments.check and any(bound.holds is False for bound in findings.bounds)
    return deliver(findings, arguments, gate_failed=gate_failed)


def _written_dependencies(
    arguments: Namespace, question: ProjectQuestion, *, is_in_wheel: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the requirements to test that a file lists, and a note on each that is left out.

    They are the project's; or, if it has none, those of the requirements files.
    """
    project = question.options.project
    if project and (project.direct or is_in_wheel):
        needs = project.needs
        direct = project.direct
    else:
        fetch = read_fetch(arguments)
        needs = Needs.join(read_requirements(name, fetch=fetch) for name in question.options.files)
        direct = needs.requirements
    if not direct and not is_in_wheel:
        raise InputError(
            "there are no dependencies to check", "run it in a project's folder, or add -r requirements.txt"
        )
    if not (needs.heeded and direct):
        return direct, ()
    testable, notes = with_floors(direct, needs)
    if not testable and not is_in_wheel:
        raise InputError("no dependency has a floor to test", "; ".join(notes))
    return testable, notes

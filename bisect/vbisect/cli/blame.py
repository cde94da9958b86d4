"""The command line of `vbisect blame`."""

import dataclasses
import functools
from argparse import Namespace

from msgspec.structs import replace

from vbisect.blame.sides import SideSpec
from vbisect.cli.asking import ask
from vbisect.cli.output import deliver
from vbisect.cli.project_flags import ProjectQuestion, read_pin_file, read_project_question, take_in_settings
from vbisect.cli.sides import read_bad_day, read_clues, read_sides
from vbisect.commands.blame import BlameOptions
from vbisect.commands.blame import blame as blame_command
from vbisect.commands.good_side import Clues
from vbisect.errors import InputError


def blame(arguments: Namespace) -> int:
    """Find the releases at fault between two sides, print the report, and return the exit code."""
    take_in_settings(arguments)
    good: SideSpec | Clues
    if arguments.good:
        good, bad, names_locks = read_sides(arguments.good, arguments.bad)
        question = read_project_question(arguments, names_locks=names_locks)
    else:
        bad = read_bad_day(arguments.bad)
        names_locks = False
        question = read_project_question(arguments)
        good = read_clues(question.options.files)
    matrix = question.matrix
    has_needs = matrix.needs.requirements or matrix.needs.sources or question.options.project
    if not isinstance(good, str) and not has_needs:
        raise InputError("there is no project here", "run it in a project's folder, or add -r requirements.txt")
    # It builds from source wherever pip and uv would.
    matrix = dataclasses.replace(matrix, build=replace(matrix.build, like_installers=True))

    file = None
    if not names_locks or arguments.write or arguments.file:
        file = read_pin_file(arguments, question)
    unchosen = None
    if names_locks or question.options.project:
        unchosen = _unchosen_lists(question)
    options = BlameOptions(good, bad, question.options, unchosen, file, bool(arguments.file), arguments.write)
    findings = ask(functools.partial(blame_command, options=options), arguments, matrix, question.words)
    return deliver(findings, arguments)


def _unchosen_lists(question: ProjectQuestion) -> dict[str, list[str]] | None:
    """Return what each other group and extra of the project would install, by the flag that would choose it."""
    project = question.here
    if project is None:
        return None
    by_flag = {}
    for name, requirements in project.groups.items():
        if name not in project.choice.groups | project.default_groups:
            by_flag[f"--group {name}"] = requirements
    for name, requirements in project.extras.items():
        if name not in project.choice.extras:
            by_flag[f"--extra {name}"] = requirements
    return by_flag

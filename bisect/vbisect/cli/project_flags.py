"""What the commands that work on this folder's project share: its settings, what to install, and where to write."""

import dataclasses
import os
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from vbisect.cli.options import read_fetch
from vbisect.cli.reading import read_question
from vbisect.commands.project import ProjectOptions
from vbisect.errors import InputError
from vbisect.formats.pin_file import PinFile
from vbisect.formats.project.dependency_file import dependency_file
from vbisect.formats.project.install import Project, read_project, reserved_here
from vbisect.formats.project.settings import TABLE, read_settings
from vbisect.formats.requirements import one_need, read_requirements
from vbisect.model.matrix import Choice, Matrix, Needs
from vbisect.model.rules import Rules
from vbisect.planning.launchers import without_launcher
from vbisect.suites.pythons import setuptools_range, tested_pythons

_NO_COMMAND_YET = "python"
_APPLICATIONS_FILE = "requirements.txt"


class ProjectQuestion(NamedTuple):
    """What the flags and the project's files say, before anything is found out by running."""

    matrix: Matrix
    words: tuple[str, ...]  # of the command
    options: ProjectOptions
    here: Project | None  # the project in this folder, whether or not it is installed


def take_in_settings(arguments: Namespace) -> None:
    """Fill in the arguments that the user left out from [tool.vbisect], and from the flags of a launcher."""
    settings = read_settings(Path())
    arguments.defaults = settings.keys
    arguments.command_origin = ""
    if settings.command and not has_repro(arguments):
        arguments.rest = list(settings.command)
        arguments.command_origin = TABLE
    values = vars(arguments)
    for flag, value in settings.flags.items():
        name = flag.replace("-", "_")
        if name in values and not values[name]:
            values[name] = value

    if _has_script(arguments):
        return
    launched = without_launcher(arguments.rest)
    arguments.rest = list(launched.words)
    values["all_extras"] = values.get("all_extras") or launched.all_extras
    for name, more in launched.flags.items():
        if name != "python" or not values[name]:
            values[name] = [*(values.get(name) or ()), *more]


def has_repro(arguments: Namespace) -> bool:
    """Return whether the arguments name a script or a command to run."""
    return bool(arguments.rest) or _has_script(arguments)


def read_project_question(arguments: Namespace, *, names_locks: bool = False) -> ProjectQuestion:
    """Return the question about this folder's project. With `names_locks`, only --editable has it installed."""
    has_command = has_repro(arguments)
    if not has_command:
        arguments.rest = [_NO_COMMAND_YET]
    matrix, words = read_question(arguments, takes_matrix=False)
    paths = vars(arguments).get("editable") or ()
    editables = Needs.join(one_need(os.path.join(".", path), Path(), "--editable") for path in paths)
    choice = read_choice(arguments)
    here = project_here(choice)
    files = _requirements_files(arguments)
    names_test_needs = "requirements" in matrix.places
    is_of_folder = not (names_locks or editables.sources)

    asked = Needs.join([matrix.needs, editables, Needs(rules=reserved_here())])
    needs = lock_needs = asked
    project = None
    if here and is_of_folder:
        project = here
        choice = project.choice
        needs, lock_needs = _with_project(asked, project)
    elif any(choice) and not names_locks:
        message = "groups and extras are those of the project in this folder, or of a lock"
        raise InputError(message, "leave out -e, or start in the project's folder")
    elif here:
        choice = here.choice._replace(groups=here.choice.groups | here.default_groups)
        if _installs_this_folder(asked):
            needs = Needs.join([asked, here.limits])
    if is_of_folder and not names_test_needs and _lists_nothing(project) and os.path.isfile(_APPLICATIONS_FILE):
        files = (_APPLICATIONS_FILE,)
        needs = Needs.join([needs, read_requirements(_APPLICATIONS_FILE, fetch=read_fetch(arguments))])

    reads_folder = is_of_folder or not has_command or (_installs_this_folder(asked) and not names_locks)
    matrix = dataclasses.replace(matrix, needs=needs)
    if reads_folder:
        matrix = dataclasses.replace(matrix, tested_pythons=tested_pythons(Path()))
    options = ProjectOptions(
        project, choice, lock_needs, files, reads_folder, names_test_needs, has_command, arguments.command_origin
    )
    return ProjectQuestion(matrix, words, options, here)


def project_here(choice: Choice) -> Project | None:
    """Return the project in the current folder with the chosen groups and extras, if there is one."""
    if Path("pyproject.toml").exists() or Path("setup.py").exists():
        return read_project(Path(), choice)
    return None


def read_choice(arguments: Namespace) -> Choice:
    """Return the dependency groups and extras that the flags choose."""
    flags = vars(arguments)
    groups = frozenset(canonicalize_name(name) for name in flags.get("group") or ())
    extras = frozenset(canonicalize_name(name) for name in flags.get("extra") or ())
    return Choice(groups, extras, bool(flags.get("all_extras")))


def read_pin_file(arguments: Namespace, question: ProjectQuestion) -> PinFile | None:
    """Return the file for pins: that of `--file`, else the one with the project's dependencies, else the first of `-r`.

    If it cannot be edited, that is an InputError with `--write` or `--file`. Without them, None comes back.
    """
    files = question.options.files
    is_installed = question.options.project is not None or _installs_this_folder(question.matrix.needs)
    paths = [Path(name) for name in files[:1]]
    if arguments.file:
        paths = [Path(arguments.file)]
    elif not files or (is_installed and not _lists_nothing(question.here)):
        paths.insert(0, dependency_file(Path()))
    errors = []
    for path in paths:
        try:
            return PinFile.read(path, (), to_edit=True, fetch=read_fetch(arguments))
        except InputError as error:
            errors.append(error)
    if arguments.write or arguments.file:
        raise InputError(errors[0].message, f"{errors[0].hint}; --file names the file to write to", errors[0].where)
    return None


def _has_script(arguments: Namespace) -> bool:
    """Return whether the arguments name a script."""
    return any(not word.lower().endswith(".toml") for word in arguments.words)


def _requirements_files(arguments: Namespace) -> tuple[str, ...]:
    """Return the files of `-r`, or else those of [tool.vbisect]."""
    if arguments.requirements:
        return tuple(arguments.requirements)
    if setting := arguments.defaults.get("requirements"):
        return tuple(setting.texts('requirements = ["requirements.txt"]'))
    return ()


def _with_project(asked: Needs, project: Project) -> tuple[Needs, Needs]:
    """Return all that is to be installed with the project; and what is beside a lock, which says all else."""
    pythons = Needs(requires_python=project.requires_python or setuptools_range(Path()))
    itself = Needs(sources=project.itself, rules=Rules(project.needs.rules.reserved), heeded=project.needs.heeded)
    return Needs.join([asked, project.needs, pythons]), Needs.join([asked, itself, pythons])


def _lists_nothing(project: Project | None) -> bool:
    """Return whether there is no project, or one that is not built and has no dependencies of its own."""
    return project is None or not (project.direct or project.needs.sources)


def _installs_this_folder(needs: Needs) -> bool:
    """Return whether one of the sources is the current folder, with or without extras."""
    here = os.getcwd()
    return any(source == here or source.startswith(f"{here}[") for source in needs.sources)

"""The command line of `vbisect upgrade`."""

import dataclasses
import functools
import os
import re
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from vbisect.cli.asking import ask
from vbisect.cli.options import read_fetch
from vbisect.cli.output import deliver
from vbisect.cli.project_flags import ProjectQuestion, read_project_question, take_in_settings
from vbisect.cli.sides import lock_here
from vbisect.commands.upgrade.steps import UpgradeOptions
from vbisect.commands.upgrade.steps import upgrade as upgrade_command
from vbisect.errors import InputError
from vbisect.formats.pin_file import PinFile
from vbisect.formats.pinned_files import read_pinned_files
from vbisect.formats.project.dependency_file import dependency_file
from vbisect.formats.requirements import read_requirements
from vbisect.model.findings import Findings
from vbisect.model.matrix import Needs

_NAME = re.compile(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?")
_USUAL_FILE = "requirements.txt"


def upgrade(arguments: Namespace) -> int:
    """Move the dependencies as far forward as the tests allow, print the report, and return the exit code."""
    if arguments.caps and arguments.pre:
        raise InputError("--caps and --pre ask different questions", "give one at a time")
    names = [word for word in arguments.words if _is_name(word)]
    arguments.words = [word for word in arguments.words if word not in names]
    take_in_settings(arguments)
    question = read_project_question(arguments)
    lock = None
    if not (question.options.names_test_needs and read_pinned_files(map(Path, question.options.files))):
        lock = lock_here()
    if not lock:
        question = _with_usual_file(question, arguments)
    needs = question.matrix.needs
    if not (lock or needs.requirements or needs.sources):
        raise InputError("there is no project here", "run it in a project's folder, or add -r requirements.txt")

    matrix = dataclasses.replace(question.matrix, build=replace(question.matrix.build, like_installers=True))
    capped_files = None
    if arguments.caps:
        capped_files = _files_with_ranges(question, arguments)
    packages = tuple(map(canonicalize_name, names))
    options = UpgradeOptions(
        question.options, lock, packages, arguments.write, arguments.check, arguments.pre, capped_files
    )
    findings = ask(functools.partial(upgrade_command, options=options), arguments, matrix, question.words)
    return deliver(findings, arguments, gate_failed=arguments.check and _fails_gate(findings, of_caps=arguments.caps))


def _is_name(word: str) -> bool:
    """Return whether a word names a package, as opposed to a script or a matrix."""
    is_file = os.path.isfile(word) or word.lower().endswith((".py", ".toml", ".sh"))
    return bool(_NAME.fullmatch(word)) and not is_file


def _with_usual_file(question: ProjectQuestion, arguments: Namespace) -> ProjectQuestion:
    """Return the question with requirements.txt installed too, if that has the project's pins."""
    if question.options.files or not read_pinned_files([Path(_USUAL_FILE)]):
        return question
    needs = Needs.join([question.matrix.needs, read_requirements(_USUAL_FILE, fetch=read_fetch(arguments))])
    options = dataclasses.replace(question.options, files=(_USUAL_FILE,))
    return question._replace(matrix=dataclasses.replace(question.matrix, needs=needs), options=options)


def _files_with_ranges(question: ProjectQuestion, arguments: Namespace) -> list[PinFile]:
    """Return the files in which the project states its ranges: that of `--file`, or all that can be edited."""
    fetch = read_fetch(arguments)
    if arguments.file:
        return [PinFile.read(Path(arguments.file), (), to_edit=True, fetch=fetch)]
    paths = [dependency_file(Path()), Path("pyproject.toml"), *map(Path, question.options.files)]
    for pinned in read_pinned_files(map(Path, question.options.files)):
        paths += pinned.sources
    files = []
    errors = []
    for path in {path.resolve(): path for path in paths}.values():
        try:
            files.append(PinFile.read(path, (), to_edit=True, fetch=fetch))
        except InputError as error:
            errors.append(error)
    if not files:
        raise InputError(errors[0].message, "--file names the file that has the caps", errors[0].where)
    return files


def _fails_gate(findings: Findings, *, of_caps: bool) -> bool:
    """Return whether `--check` fails: something stays back, or a cap can go or be narrowed."""
    if of_caps:
        return any(cap.suggested for cap in findings.caps)
    return bool(findings.culprits)

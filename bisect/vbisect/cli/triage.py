"""The command line of `vbisect triage`."""

import contextlib
import dataclasses
import functools
import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.cli.asking import ask
from vbisect.cli.output import deliver
from vbisect.cli.reading import read_flags, read_report
from vbisect.commands.triage import TriageOptions
from vbisect.commands.triage import triage as triage_command
from vbisect.errors import InputError, MachineError
from vbisect.formats import toml
from vbisect.formats.draft_mark import MATRIX, REPRO
from vbisect.formats.setting import from_flag
from vbisect.formats.text import missing_file, read_text
from vbisect.reports.markdown_syntax import fenced
from vbisect.system.confinement.sandbox import require_sandbox
from vbisect.triage.reading.bug_report import read_bug_report
from vbisect.triage.reading.names import NAME


def triage(arguments: Namespace) -> int:
    """Take a bug report to its culprit, print the report, and return the exit code.

    If the sandbox is wanted and does not work, the drafts are still written, and then MachineError is raised.
    """
    text = read_report(arguments.report)
    if not text.content.strip():
        raise InputError("there is no report to read", "name a file with its text, or pipe it in", text.name)
    matrix = read_flags(arguments)
    if matrix.needs.sources:
        hint = "add others to the matrix that --draft writes"
        raise InputError("`triage` takes packages of the index only", hint, "--with")

    is_confined = arguments.sandbox is not False
    sandbox_error = None
    if is_confined and not arguments.draft:
        sandbox_error = _sandbox_error()
    only_drafts = arguments.draft or sandbox_error is not None
    into = None
    if arguments.into:
        into = Path(arguments.into)
    attachments = _attachments(arguments.with_file or ())
    report = read_bug_report(text.content + _as_blocks(attachments))
    data_files = tuple(file for file in attachments if file.suffix != ".py")
    report.hints.likely += _projects_at_hand(arguments.repo or "")
    if arguments.date:
        report.day = from_flag("--date", arguments.date).moment("--date 2024-03-01")
    options = TriageOptions(report, into, only_drafts, is_confined, arguments.repo or "", data_files)
    matrix = dataclasses.replace(matrix, sandbox=is_confined and not only_drafts)

    findings = ask(functools.partial(triage_command, options=options), arguments, matrix, ("python",))
    code = deliver(findings, arguments)
    if sandbox_error and findings.triage and findings.triage.folder:
        hint = (
            f"{sandbox_error.hint}. Or read the files in {findings.triage.folder}, "
            "and if you trust them and the packages that they name, add --no-sandbox"
        )
        raise MachineError(f"nothing was run: {sandbox_error.message}", hint)
    return code


def _projects_at_hand(repository: str) -> list[str]:
    """Return the names of `--repo` and of the project in this folder. A report in its own tracker may not name it."""
    names = [Path(repository).name.removesuffix(".git")]
    with contextlib.suppress(InputError, KeyError, TypeError):
        names.append(str(toml.parse(read_text(Path("pyproject.toml")))["project"]["name"]))
    return [canonicalize_name(name) for name in names if re.fullmatch(NAME, name)]


def _attachments(names: Sequence[str]) -> tuple[Path, ...]:
    """Return the files of `--with-file`. Raises InputError if one is missing, or has a name that is taken."""
    files = tuple(map(Path, names))
    taken = {MATRIX, REPRO}
    for file in files:
        if not file.is_file():
            raise missing_file(file, "--with-file")
        if file.name in taken and file.suffix != ".py":
            raise InputError(f"another file is called `{file.name}` too", "rename it", "--with-file")
        taken.add(file.name)
    return files


def _as_blocks(attachments: Sequence[Path]) -> str:
    """Return the attached scripts as blocks of a report, so that they are drafted as its own code is."""
    scripts = [file for file in attachments if file.suffix == ".py"]
    return "".join(f"\n\n{file.name}:\n{fenced(read_text(file).content, 'python')}" for file in scripts)


def _sandbox_error() -> MachineError | None:
    """Return why the sandbox does not work on this machine, or None if it does."""
    try:
        require_sandbox()
    except MachineError as error:
        return error
    return None

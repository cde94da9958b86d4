"""The commands that end in a report: from their arguments to an exit code."""

import dataclasses
import functools
import os
import re
from argparse import Namespace
from pathlib import Path

from vbisect.cli.output import check_outputs, deliver
from vbisect.cli.progress import progress
from vbisect.cli.reading import read_fix, read_matrix, read_options, read_question, take_cell
from vbisect.commands.run import lay_out
from vbisect.commands.run import run as run_matrix
from vbisect.errors import InputError
from vbisect.formats.requirements import one_need
from vbisect.formats.setting import from_flag
from vbisect.model.findings import Findings
from vbisect.model.matrix import Matrix, Needs
from vbisect.wiring import Command, carry_out


def run(arguments: Namespace) -> int:
    findings = _ask(run_matrix, arguments, *read_question(arguments))
    return deliver(findings, arguments, gate_failed=arguments.check and any(cell.failed for cell in findings.cells))


def plan(arguments: Namespace) -> int:
    return deliver(_ask(lay_out, arguments, read_matrix(arguments), ("python",)), arguments)


def show(arguments: Namespace) -> int:
    from vbisect.commands.show import show

    command = functools.partial(show, versions=take_cell(arguments))
    return deliver(_ask(command, arguments, *read_question(arguments)), arguments)


def pin(arguments: Namespace) -> int:
    from vbisect.commands.pin import pin_command
    from vbisect.formats.pin_file import PinFile

    if not arguments.file and (arguments.write or arguments.check):
        raise InputError("--write and --check need a file", "add --file requirements.txt")
    matrix, words = read_question(arguments)
    subjects = [axis.name for axis in matrix.packages]
    file = PinFile.read(Path(arguments.file), subjects, to_edit=not arguments.check) if arguments.file else None
    command = functools.partial(pin_command, file=file, check=arguments.check, write=arguments.write)
    findings = _ask(command, arguments, matrix, words)
    return deliver(findings, arguments, gate_failed=bool(arguments.check and findings.file and findings.file.failing))


def verify(arguments: Namespace) -> int:
    from vbisect.commands.verify import Fix, verify

    command = functools.partial(verify, fix=Fix(*read_fix(arguments.fix)))
    findings = _ask(command, arguments, *read_question(arguments))
    verdict = findings.verification and findings.verification.verdict
    return deliver(findings, arguments, gate_failed=verdict not in (None, "fixed"))


def blame(arguments: Namespace) -> int:
    from vbisect.commands.blame import blame

    matrix, words = read_question(arguments, takes_matrix=False)
    projects = [one_need(os.path.join(".", path), Path(), "--editable") for path in arguments.editable or ()]
    matrix = dataclasses.replace(matrix, needs=Needs.join([matrix.needs, *projects]))
    good, bad = arguments.good, arguments.bad
    if re.match(r"\d+[-/.]\d+[-/.]\d+", good) and not os.path.exists(good):
        good = from_flag("--good", good).moment("--good 2023-01-01")
        bad = None if bad in (None, "today") else from_flag("--bad", bad).moment("--bad 2024-01-01")
        if not matrix.needs.requirements and not matrix.needs.sources:
            raise InputError("dates need something to resolve", "add -r requirements.txt, or -r pyproject.toml")
    elif not bad:
        raise InputError(
            "--bad is missing", "give the lock file or environment that fails; only dates may leave it out"
        )
    return deliver(_ask(functools.partial(blame, good=good, bad=bad), arguments, matrix, words), arguments)


def commits(arguments: Namespace) -> int:
    from vbisect.commands.commits import commits
    from vbisect.planning.commit_builds import Range

    wanted = Range(arguments.repo, arguments.good, arguments.bad, arguments.build_command or "", arguments.subdirectory)
    command = functools.partial(commits, wanted=wanted)
    return deliver(_ask(command, arguments, *read_question(arguments, takes_matrix=False)), arguments)


def _ask(command: Command, arguments: Namespace, matrix: Matrix, words: tuple[str, ...]) -> Findings:
    options = read_options(arguments)
    check_outputs(arguments)
    with progress(verbose=arguments.verbose, quiet=arguments.quiet) as listener:
        return carry_out(command, matrix, words, options, listener, arguments.invocation)

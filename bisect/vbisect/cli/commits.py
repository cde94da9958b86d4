from __future__ import annotations

from argparse import Namespace

from vbisect.cli.opening import open_lab
from vbisect.cli.output import deliver
from vbisect.cli.reading import read_question
from vbisect.jobs.commits import Range, commits


def main(arguments: Namespace) -> int:
    matrix, command = read_question(arguments, takes_matrix=False)
    wanted = Range(arguments.repo, arguments.good, arguments.bad, arguments.build_command or "", arguments.subdirectory)
    with open_lab(arguments, matrix) as lab:
        findings = commits(lab, matrix, command, wanted)
    return deliver(findings, arguments)

from __future__ import annotations

from argparse import Namespace

from vbisect.cli.opening import open_lab
from vbisect.cli.output import deliver
from vbisect.cli.reading import read_question
from vbisect.jobs.run import run


def main(arguments: Namespace) -> int:
    matrix, command = read_question(arguments)
    with open_lab(arguments, matrix) as lab:
        findings = run(lab, matrix, command)
    return deliver(findings, arguments, gate_failed=arguments.check and any(cell.failed for cell in findings.cells))

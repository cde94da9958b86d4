from __future__ import annotations

from argparse import Namespace

from vbisect.cli.opening import open_lab
from vbisect.cli.output import deliver
from vbisect.cli.reading import read_question, take_cell
from vbisect.jobs.one_cell import show


def main(arguments: Namespace) -> int:
    versions = take_cell(arguments)
    matrix, command = read_question(arguments)
    with open_lab(arguments, matrix) as lab:
        findings = show(lab, matrix, command, versions)
    return deliver(findings, arguments)

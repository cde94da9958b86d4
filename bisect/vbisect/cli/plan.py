from __future__ import annotations

from argparse import Namespace

from vbisect.cli.opening import open_lab
from vbisect.cli.output import deliver
from vbisect.cli.reading import read_matrix
from vbisect.jobs.plan import plan


def main(arguments: Namespace) -> int:
    matrix = read_matrix(arguments)
    with open_lab(arguments, matrix) as lab:
        findings = plan(lab, matrix)
    return deliver(findings, arguments)

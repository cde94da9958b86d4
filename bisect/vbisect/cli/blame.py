from __future__ import annotations

import dataclasses
import os
import re
from argparse import Namespace
from pathlib import Path

from vbisect.cli.opening import open_lab
from vbisect.cli.output import deliver
from vbisect.cli.reading import read_question
from vbisect.errors import InputError
from vbisect.formats.requirements import one_need
from vbisect.formats.setting import from_flag
from vbisect.jobs.blame import blame
from vbisect.jobs.planning import tools_for
from vbisect.jobs.sides import sides_by_date, sides_by_lock
from vbisect.model.matrix import Needs
from vbisect.model.repro import Repro


def main(arguments: Namespace) -> int:
    matrix, command = read_question(arguments, takes_matrix=False)
    projects = [one_need(os.path.join(".", path), Path(), "--editable") for path in arguments.editable or ()]
    matrix = dataclasses.replace(matrix, needs=Needs.join([matrix.needs, *projects]))
    tools = tools_for(Repro(command), [])
    by_date = bool(re.match(r"\d+[-/.]\d+[-/.]\d+", arguments.good)) and not os.path.exists(arguments.good)
    if by_date:
        good = from_flag("--good", arguments.good).moment("--good 2023-01-01")
        bad = (
            from_flag("--bad", arguments.bad).moment("--bad 2024-01-01")
            if arguments.bad not in (None, "today")
            else None
        )
        if not matrix.needs.requirements and not matrix.needs.sources:
            raise InputError("dates need something to resolve", "add -r requirements.txt, or -r pyproject.toml")
    elif not arguments.bad:
        raise InputError(
            "--bad is missing", "give the lock file or environment that fails; only dates may leave it out"
        )
    with open_lab(arguments, matrix) as lab:
        lab.listener.phase("Resolving the two sides")
        if by_date:
            sides = sides_by_date(lab, matrix, good, bad, tools)
        else:
            sides = sides_by_lock(lab, matrix, arguments.good, arguments.bad, tools)
        findings = blame(lab, matrix, command, sides)
    return deliver(findings, arguments)

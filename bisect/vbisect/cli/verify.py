from __future__ import annotations

import os
import re
from argparse import Namespace
from pathlib import Path

from vbisect.cli.opening import open_lab
from vbisect.cli.output import deliver
from vbisect.cli.reading import read_question
from vbisect.errors import InputError
from vbisect.formats.setting import from_flag
from vbisect.formats.text import missing_file
from vbisect.jobs.verify import Fix, verify


def main(arguments: Namespace) -> int:
    fix = _read_fix(arguments.fix)
    matrix, command = read_question(arguments)
    with open_lab(arguments, matrix) as lab:
        findings = verify(lab, matrix, command, fix)
    verdict = findings.verification and findings.verification.verdict
    return deliver(findings, arguments, gate_failed=verdict not in (None, "fixed"))


def _read_fix(text: str) -> Fix:
    name, _, candidate = text.partition("=")
    candidate = os.path.expanduser(candidate.removeprefix("=").strip())
    setting = from_flag("--fix", candidate)
    if not candidate:
        raise InputError("it needs a package and a candidate", "as in --fix onnxsim=0.4.19 or --fix onnxsim=.", "--fix")
    name = setting.package_name(name)
    if scp := re.fullmatch(r"([\w.-]+@[\w.-]+):(?!//)(.+)", candidate):
        candidate = f"ssh://{scp[1]}/{scp[2]}"
    if "://" in candidate:
        is_archive = re.search(r"\.(whl|tar\.gz|zip)(#.*)?$", candidate)
        return Fix(name, source=candidate if is_archive or candidate.startswith("git+") else f"git+{candidate}")
    if re.fullmatch(r"v?\d[\w.+!]*", candidate) and not os.path.isfile(candidate):
        return Fix(name, version=setting.versions()[0])
    folder, _, reference = candidate.rpartition("@")
    if not os.path.exists(candidate) and os.path.isdir(folder):
        return Fix(name, source=f"git+{Path(folder).resolve().as_uri()}@{reference}")
    if not os.path.exists(candidate):
        raise missing_file(Path(candidate), "--fix")
    return Fix(name, source=candidate)

"""The command line of `vbisect verify`."""

import functools
import os
import re
from argparse import Namespace
from pathlib import Path

from vbisect.cli.asking import ask
from vbisect.cli.output import deliver
from vbisect.cli.project_flags import project_here, read_project_question, take_in_settings
from vbisect.cli.reading import read_question
from vbisect.commands.verify import Fix
from vbisect.commands.verify import verify as verify_command
from vbisect.commands.verify_project import verify_project
from vbisect.errors import InputError
from vbisect.formats.setting import from_flag
from vbisect.formats.text import missing_file
from vbisect.model.matrix import Choice
from vbisect.model.repro import Repro
from vbisect.planning.command import command_for

_NAME_AND_CANDIDATE = re.compile(r"\s*([\w.-]+)\s*==?(.*)")  # onnxsim=0.4.19, onnxsim==../onnxsim
_SCP_ADDRESS = re.compile(r"([\w.-]+@[\w.-]+):(?!//)(.+)")  # git@example.org:team/lib.git
_ARCHIVE_ENDING = re.compile(r"\.(whl|tar\.gz|zip)(#.*)?$")  # .whl, .tar.gz#sha256=...
_VERSION = re.compile(r"v?\d[\w.+!]*")  # 0.4.19, v2.0rc1


def verify(arguments: Namespace) -> int:
    """Try the candidate fix, print the report, and return the exit code."""
    fix = _read_fix(arguments.fix)
    if _is_about_this_project(arguments, fix):
        take_in_settings(arguments)
        matrix, words, options, _ = read_project_question(arguments)
        findings = ask(functools.partial(verify_project, fix=fix, options=options), arguments, matrix, words)
    else:
        matrix, words = read_question(arguments)
        findings = ask(functools.partial(verify_command, fix=fix), arguments, matrix, words)
    verification = findings.verification
    gate_failed = verification is not None and verification.verdict not in (None, "fixed")
    return deliver(findings, arguments, gate_failed=gate_failed)


def _is_about_this_project(arguments: Namespace, fix: Fix) -> bool:
    """Return whether the candidate is the package in this folder, to be tried with its tests and with no matrix."""
    if arguments.words or arguments.package or len(arguments.python or ()) > 1:
        return False
    if not (os.path.isdir(fix.source) and os.path.samefile(fix.source, ".")):
        return False
    if arguments.rest and not Repro(command_for(None, arguments.rest)).may_run_tests:
        return False
    project = project_here(Choice())
    return project is not None and bool(project.itself)


def _read_fix(text: str) -> Fix:
    """Return the candidate that `--fix` names: a version or a source, with its package if that is given."""
    named = _NAME_AND_CANDIDATE.fullmatch(text)
    if named:
        text = named[2]
    candidate = os.path.expanduser(text.strip())
    setting = from_flag("--fix", candidate)
    name = ""
    if named:
        name = setting.package_name(named[1])

    if url := _as_url(candidate):
        return Fix(name, source=url)
    if name and _VERSION.fullmatch(candidate) and not os.path.isfile(candidate):
        return Fix(name, version=setting.versions()[0])
    if os.path.exists(candidate):
        return Fix(name, source=candidate)
    folder, _, revision = candidate.rpartition("@")
    if os.path.isdir(folder):
        return Fix(name, source=f"git+{Path(folder).resolve().as_uri()}@{revision}")
    if (name and candidate) or os.path.dirname(candidate):
        raise missing_file(Path(candidate), "--fix")
    raise InputError("it needs a package and a version, or a path", "as in --fix onnxsim=0.4.19 or --fix .", "--fix")


def _as_url(candidate: str) -> str:
    """Return the candidate as pip writes a URL, or "" if it is none. What is no archive is taken for a repository."""
    if address := _SCP_ADDRESS.fullmatch(candidate):
        candidate = f"ssh://{address[1]}/{address[2]}"
    if "://" not in candidate:
        return ""
    if _ARCHIVE_ENDING.search(candidate) or candidate.startswith("git+"):
        return candidate
    return f"git+{candidate}"

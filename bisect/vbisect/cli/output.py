"""Findings out: stdout, report files, and the exit code."""

import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from vbisect.cli.main import GATE_FAILED, INCONCLUSIVE, INTERRUPTED
from vbisect.errors import InputError
from vbisect.model.findings import Findings
from vbisect.reports.formats import SUFFIXES, render
from vbisect.system.user_files import overwrite


def check_outputs(arguments: Namespace) -> None:
    """Raise InputError if a file of `-o` cannot be written. It is called before the long work, to lose none."""
    for path in map(Path, vars(arguments).get("output") or ()):
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"cannot tell the format of `{path}`", f"end its name in {', '.join(SUFFIXES)}", "-o")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"cannot write `{path}`", "name a file in a folder that you may write to", "-o")


def deliver(findings: Findings, arguments: Namespace, *, gate_failed: bool = False) -> int:
    """Print the findings, write them to the files of `-o`, and return the exit code."""
    width = shutil.get_terminal_size().columns
    text = render(findings, arguments.format, width=width, colour=_wants_colour(), verbose=arguments.verbose)
    try:
        for path in map(Path, arguments.output or ()):
            file_format = SUFFIXES[path.suffix.lower()]
            overwrite(path, render(findings, file_format, verbose=arguments.verbose).encode())
    finally:
        if arguments.format == "table":
            sys.stdout.write(text)
        else:  # these formats are UTF-8 in any locale
            sys.stdout.buffer.write(text.encode())
    if findings.interrupted:
        return INTERRUPTED
    if gate_failed:
        return GATE_FAILED
    if findings.inconclusive:
        return INCONCLUSIVE
    return 0


def _wants_colour() -> bool:
    """Return whether stdout is to have colours."""
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"

"""Failures that are the repro's own doing, if every release has them."""

import re

from vbisect.judges.signatures import message_of
from vbisect.model.outcome import Outcome
from vbisect.model.repro import Run

_FRAME = re.compile(r'^ *File "(.+)", line \d+|^(\S+\.py):\d+: ', re.MULTILINE)
_NAME = re.compile(r"NameError: (?:global )?name '(\w+)' is not defined")
_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")
_FILE = re.compile(r"\[Errno 2\] No such file or directory: u?b?'([^<'][^']*)'")


def blunder(outcome: Outcome, run: Run) -> str:
    """What to do about it."""
    if outcome.kind == "timeout":
        return "raise `timeout` if it is only slow, or give it an end; it has no input to read"
    frames = _FRAME.findall(run.ending or run.stdout + run.stderr)
    paths = [path for found in frames if "importlib" not in (path := found[0] or found[1])]
    is_own = bool(paths) and (paths[-1] == "<string>" or not paths[-1].startswith(("<", "/", "~")))
    if is_own and (found := _NAME.search(outcome.signature)):
        return f"define or import `{found[1]}` in the repro"
    if is_own and (found := _MODULE.search(outcome.signature)):
        return f"add the package that has `{found[1]}` with --with"
    if found := _FILE.search(message_of(run)):
        return f"supply `{found[1]}`; a relative path starts in the folder that you run vbisect in"
    return ""

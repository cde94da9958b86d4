"""What a command may not overwrite, found out before any work."""

import contextlib
import glob
import os
from argparse import Namespace
from collections.abc import Iterable, Iterator

from vbisect.errors import InputError
from vbisect.formats.command_files import files_mentioned
from vbisect.formats.outputs import is_output, refuse_output, reserving

_STDIN = 0
# The arguments that may name one file to read, and several.
_NAMING_ONE = ("file", "report", "good", "bad", "fix")
_NAMING_SEVERAL = ("words", "reports", "requirements", "constraints", "find_links", "with_file")


@contextlib.contextmanager
def sparing_inputs(arguments: Namespace) -> Iterator[None]:
    """Yield once `-o` is known to name no other argument. Until the end, reading one of its files is refused."""
    given = vars(arguments)
    outputs = given.get("output") or []
    written = list(outputs)
    if given.get("write") and given.get("file"):
        written.append(given["file"])
    for name in written:
        if os.path.isfile(name) and not os.access(name, os.W_OK):
            raise InputError(f"`{name}` is read-only", "make it writable, or name another file")
    with reserving(outputs):
        if outputs:
            for file in _inputs(arguments):
                refuse_output(file)
        yield


def spare_matches(patterns: Iterable[str]) -> None:
    """Raise InputError if `-o` names a file that a pattern of `inputs` matches, unless that is an earlier report."""
    from vbisect.execution.runs.files import is_report

    for pattern in patterns:
        for path in glob.iglob(pattern, recursive=True):
            if is_output(path) and not is_report(path, ()):
                refuse_output(path)


def _inputs(arguments: Namespace) -> list[str | int]:
    """Return what the arguments name for reading, and stdin."""
    given = vars(arguments)
    files: list[str | int] = [_STDIN, *files_mentioned(arguments.rest)]
    for key in _NAMING_ONE:
        if given.get(key):
            files.append(given[key])
    for key in _NAMING_SEVERAL:
        files += given.get(key) or []
    return files

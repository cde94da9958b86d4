"""Reads what the arguments name: the matrix, the repro, or a bug report."""

import dataclasses
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from vbisect.cli.matrix_flags import flag_settings
from vbisect.cli.options import read_fetch
from vbisect.cli.overwriting import spare_matches
from vbisect.cli.parser import warn
from vbisect.errors import InputError
from vbisect.formats.matrix import load_matrix
from vbisect.formats.text import MEGABYTE, Text, decode, read_text
from vbisect.model.matrix import Matrix
from vbisect.planning.command import command_for

_GRID_KEYS = ("packages", "known-bad", "known-good", "exclude", "force")
# One file serves many commands, so a key that has no effect on one of them is only warned of.
_KEYS_WITHOUT_EFFECT = dict.fromkeys(["blame", "bounds", "upgrade"], (*_GRID_KEYS, "resolve")) | {"commits": _GRID_KEYS}
_COMPARISONS_USING_KEY = {"known-good": ("output", "time", "memory", "warnings"), "tolerance": ("time", "memory")}
_CONFINED = (
    "note: this was drafted from a bug report, so it is confined to the sandbox, with only the files that the command "
    "or `inputs` names; --no-sandbox lifts that"
)


def read_question(arguments: Namespace, *, takes_matrix: bool = True) -> tuple[Matrix, tuple[str, ...]]:
    """Return the matrix, and the repro's command. Without `takes_matrix`, only a .toml file is taken for a matrix."""
    matrix_path, script = _matrix_and_script(arguments, takes_matrix=takes_matrix)
    command = command_for(script, arguments.rest, is_built=bool(vars(arguments).get("build_command")))
    python_script = None
    if command[0] == "python" and len(command) > 1 and os.path.isfile(command[1]):
        python_script = Path(command[1])
    matrix = _load(arguments, matrix_path, python_script, command)
    matrix = _without_unused_keys(matrix, arguments.command)
    _warn_of_keys_that_need_compare(matrix)
    return matrix, command


def read_matrix(arguments: Namespace) -> Matrix:
    """Return the matrix, for a command that needs no repro."""
    matrix_path, script = _matrix_and_script(arguments, takes_matrix=True)
    return _load(arguments, matrix_path, script, arguments.rest)


def read_flags(arguments: Namespace) -> Matrix:
    """Return the matrix that the flags alone make."""
    return load_matrix(None, flag_settings(arguments), fetch=read_fetch(arguments))


def read_report(name: str | None) -> Text:
    """Return the text of a bug report: from the file, or from stdin for `-`. With no name, it is what is piped in."""
    if name and name != "-":
        return read_text(Path(name), limit=MEGABYTE)
    content = b""
    if name == "-" or not sys.stdin.isatty():
        content = sys.stdin.buffer.read(MEGABYTE + 1)
    if len(content) > MEGABYTE:
        raise InputError("it is larger than the limit of 1 MB", "keep only what the repro needs", "stdin")
    return decode("stdin", content)


def _matrix_and_script(arguments: Namespace, *, takes_matrix: bool) -> tuple[Path | None, Path | None]:
    """Return which of the positional arguments is the matrix, and which the script. Either may be missing."""
    paths = [Path(word) for word in arguments.words]
    matrix = next((path for path in paths if path.suffix.lower() == ".toml"), None)
    if matrix is None and takes_matrix and paths and not arguments.package and paths[0].suffix.lower() != ".py":
        matrix = paths[0]
    others = [path for path in paths if path is not matrix]
    if not others:
        return matrix, None
    if len(others) > 1:
        raise InputError(f"unexpected argument `{others[1]}`", "the repro's own arguments go after `--`")
    return matrix, others[0]


def _load(arguments: Namespace, path: Path | None, script: Path | None, command: Sequence[str]) -> Matrix:
    """Return the matrix under the flags, and say so if a draft confines it."""
    flags = flag_settings(arguments)
    fetch = read_fetch(arguments)
    trusts_drafts = arguments.sandbox is False
    matrix = load_matrix(
        path, flags, script, fetch, command=command, trusts_drafts=trusts_drafts, defaults=arguments.defaults
    )
    if vars(arguments).get("output"):
        spare_matches(matrix.inputs)
    if matrix.is_isolated and not arguments.quiet:
        print(_CONFINED, file=sys.stderr)
    return matrix


def _without_unused_keys(matrix: Matrix, command_name: str) -> Matrix:
    """Return the matrix with the keys that have no effect on the command at their defaults, and warn of each."""
    for key in _KEYS_WITHOUT_EFFECT.get(command_name, ()):
        if key in matrix.places:
            warn(f"{matrix.places[key]}: `{key}` has no effect on `vbisect {command_name}`")
            field = key.replace("-", "_")
            default = getattr(Matrix(), field)
            matrix = dataclasses.replace(matrix, **{field: default})
    return matrix


def _warn_of_keys_that_need_compare(matrix: Matrix) -> None:
    """Warn of each key that has no effect with the matrix's `compare`."""
    for key, comparisons in _COMPARISONS_USING_KEY.items():
        if key in matrix.places and matrix.compare not in comparisons:
            warn(f"{matrix.places[key]}: `{key}` has no effect unless `compare` is {' or '.join(comparisons)}")

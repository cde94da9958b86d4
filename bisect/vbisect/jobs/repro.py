"""From the user's command to a repro with all its files."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from vbisect.errors import InputError
from vbisect.formats.text import missing_file
from vbisect.lab import Lab
from vbisect.model.matrix import Matrix
from vbisect.model.repro import Repro, Run
from vbisect.runs.inputs import Inputs

T = TypeVar("T")

_PYTEST_USAGE_ERROR = 4
_IN_EVERY_CELL = re.compile(r"python[\d.]*|pytest|py\.test")


class _MissedInputs(Exception):
    """A run failed for want of files that the user has. That is our failure, not the bug."""


def command_for(script: Path | None, words: Sequence[str], *, is_built: bool = False) -> tuple[str, ...]:
    """With `is_built`, the program may be one that a build will make."""
    if script is None and not words:
        raise InputError("there is no repro to run", "name a script, or put a command after `--`")
    words = [_relative(word) for word in words]
    if script is None:
        program = os.path.basename(words[0])
        if _IN_EVERY_CELL.fullmatch(program):  # `.venv/bin/python` would test that environment, not the cell
            return (program, *words[1:])
        if not words[0].endswith(".py") and (is_built or not os.path.dirname(words[0])):
            return tuple(words)
        script, words = Path(words[0]), words[1:]
        if script.is_absolute() and script.is_file():  # a program of the system's, which stays where it is
            return (str(script), *words)
    if not script.is_file():
        raise missing_file(script)
    path = os.path.relpath(script).replace(os.sep, "/")
    explicit = path if path.startswith("../") else f"./{path}"
    with open(script, "rb") as file:
        head = file.read(200)
    if script.suffix.lower() != ".py" and not re.match(rb"#!.*python", head):
        if head.startswith((b"#!", b"\x7fELF", b"MZ", b"\xcf\xfa")) and os.access(script, os.X_OK):
            return (explicit, *words)
        if script.suffix == ".sh" or head.startswith(b"#!"):
            return (
                "bash" if b"bash" in head.partition(b"\n")[0] else "sh",
                explicit if path[0] == "-" else path,
                *words,
            )
    return ("python", explicit if path[0] == "-" else path, *words)


def _relative(word: str) -> str:
    """The user's own files go by relative paths, so that runs get copies of them."""
    path, separator, test = word.partition("::")
    if os.path.isabs(path) and os.path.exists(path) and (path.endswith(".py") or Path(path).is_relative_to(Path.cwd())):
        return os.path.join(".", os.path.relpath(path)) + separator + test
    return word


def with_repro(
    lab: Lab, matrix: Matrix, command: Sequence[str], subjects: Sequence[str], job: Callable[[Repro], T]
) -> T:
    """Do a job, starting over if a run shows that it needs files that were not found by reading it."""
    bare = Repro(
        tuple(command), subjects=tuple(subjects), variables=matrix.env,
        timeout=matrix.timeout, max_memory=lab.options.max_memory,
    )  # fmt: skip
    learnt: set[str] = set()
    while True:
        inputs = Inputs(subjects, lab.options.outputs)
        inputs.collect(bare, [*matrix.inputs, *map(glob.escape, sorted(learnt))])

        def check_failure(run: Run, inputs: Inputs = inputs) -> None:
            if missed := set(inputs.missed(run)) - learnt:  # noqa: B023 - one set throughout
                raise _MissedInputs(missed)
            if (
                bare.is_pytest
                and run.status == _PYTEST_USAGE_ERROR
                and not re.search(r"(?m)^E  ", run.stdout + run.stderr)
            ):
                raise InputError(f"pytest refused its arguments:\n{run.stderr.strip()}", "plugins go in `with`")

        lab.check_failure = check_failure
        try:
            return job(_with_files(bare, inputs))
        except _MissedInputs as missed:
            learnt |= missed.args[0]
            names = ", ".join(sorted(map(os.path.relpath, missed.args[0])))
            lab.listener.announce(f"the repro also reads {names}; starting over with that")


def _with_files(repro: Repro, inputs: Inputs) -> Repro:
    climbs = max((path.split("/").count("..") for path in (*inputs.files, *inputs.folders)), default=0)
    return replace(
        repro,
        files=tuple(file for _, file in sorted(inputs.files.items())),
        folders=tuple(sorted(inputs.folders - {"."})),
        outside=tuple(sorted(inputs.outside)),
        parents=Path.cwd().parts[-climbs:] if climbs else (),
    )

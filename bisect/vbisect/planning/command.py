"""From the user's command to a repro."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from vbisect.errors import InputError
from vbisect.formats.draft_mark import unmarked
from vbisect.formats.text import missing_file, read_bytes
from vbisect.model.matrix import Matrix
from vbisect.model.options import Options
from vbisect.model.repro import Repro, Script
from vbisect.planning.launchers import without_launcher

_IN_EVERY_CELL = re.compile(r"python[\d.]*|pytest|py\.test")
_PATH_ABOVE = re.compile(r"(?<![\w./])(?:\.\./)+[\w.@+-]+")  # such as ../data
# How a script with `#!`, and a program for Linux, Windows or macOS, begins.
_EXECUTABLE_STARTS = (b"#!", b"\x7fELF", b"MZ", b"\xcf\xfa")


def command_for(script: Path | None, words: Sequence[str], *, is_built: bool = False) -> tuple[str, ...]:
    """Return the command that runs a script with those arguments; with no script, the words are the command.

    With `is_built`, the program may be one that a build will make.
    """
    if script is None:
        words = without_launcher(words).words
    if script is None and not words:
        raise InputError("there is no repro to run", "name a script, or put a command after `--`")
    words = [_made_relative(word) for word in words]
    if script is not None:
        return *_command_of_script(script), *words

    program, *arguments = words
    name = os.path.basename(program)
    if _IN_EVERY_CELL.fullmatch(name):  # `.venv/bin/python` would test that environment, not the cell
        return name, *arguments
    is_found_later = is_built or not os.path.dirname(program)
    if is_found_later and not program.endswith(".py"):
        return program, *arguments
    path = Path(program)
    if path.is_absolute() and path.is_file():  # a program of the system's, which stays where it is
        return str(path), *arguments
    return *_command_of_script(path), *arguments


def make_repro(command: tuple[str, ...], matrix: Matrix, options: Options) -> Repro:
    """Return the repro that runs the command in the current folder, under the matrix's settings."""
    inputs: set[str] = set()
    for pattern in matrix.inputs:
        inputs.update(map(os.path.relpath, glob.glob(pattern, recursive=True)))
    repro = Repro(
        command,
        folder=os.getcwd(),
        inputs=tuple(sorted(inputs)),
        outputs=tuple(map(os.path.relpath, options.outputs)),
        variables=matrix.env,
        sandbox=matrix.sandbox,
        is_isolated=matrix.is_isolated,
        writable=matrix.writable,
        compare=matrix.compare,
        timeout=matrix.timeout,
        max_memory=options.max_memory,
    )
    return with_command(repro, command)


def with_command(repro: Repro, command: tuple[str, ...]) -> Repro:
    """Return the repro with this command, and with the script and the paths that the command names."""
    repro = replace(repro, command=command)
    script = None
    if repro.is_python and len(command) > 1 and os.path.isfile(command[1]):
        script = Script(command[1], unmarked(read_bytes(Path(command[1]))))
    nearby: list[str] = []
    if not repro.is_isolated:  # whose files are all in `inputs`, since a folder would show too much
        nearby = _paths_outside_the_folder(command, script, is_trusted=not repro.sandbox)
    return replace(repro, script=script, nearby=tuple(nearby))


def _command_of_script(script: Path) -> tuple[str, ...]:
    """Return the words that start a file: by itself, through a shell, or through the cell's Python."""
    if not script.is_file():
        raise missing_file(script)
    path = os.path.relpath(script).replace(os.sep, "/")
    explicit_path = path
    if not path.startswith("../"):
        explicit_path = f"./{path}"
    if path.startswith("-"):  # it would be taken for a flag
        path = explicit_path
    with open(script, "rb") as file:
        head = file.read(200)

    if script.suffix.lower() == ".py" or re.match(rb"#!.*python", head):
        return "python", path
    if head.startswith(_EXECUTABLE_STARTS) and os.access(script, os.X_OK):
        return (explicit_path,)
    if script.suffix != ".sh" and not head.startswith(b"#!"):
        return "python", path
    first_line = head.partition(b"\n")[0]
    if b"bash" in first_line:
        return "bash", path
    return "sh", path


def _made_relative(word: str) -> str:
    """Return a word with a path of the user's own made relative, so that it works in a copy of their folder too."""
    path, separator, test = word.partition("::")
    if not (os.path.isabs(path) and os.path.exists(path)):
        return word
    if path.endswith(".py") or Path(path).is_relative_to(Path.cwd()):
        return os.path.join(".", os.path.relpath(path)) + separator + test
    return word


def _paths_outside_the_folder(command: Sequence[str], script: Script | None, *, is_trusted: bool) -> list[str]:
    """Return the relative paths above the current folder that the command names.

    If it `is_trusted`, their folders and the paths in its script count too. A stranger's text must not choose what it
    gets to see.
    """
    paths = []
    for word in command:
        path = word.partition("::")[0]
        if os.path.exists(path) and not os.path.isabs(path):
            paths.append(os.path.relpath(path))
    if is_trusted:
        paths += [os.path.dirname(path) for path in paths if os.path.isfile(path)]
    if is_trusted and script:
        paths += _PATH_ABOVE.findall(os.fsdecode(script.content))
    return sorted({path for path in paths if path.startswith("..") and os.path.exists(path)})

"""Taking `uv run` and the like off the front of a command: they would run it in the project's own environment."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vbisect.errors import InputError

_LAUNCHERS = ("uv", "poetry", "pdm", "pipenv", "hatch", "rye")
# The flags of `uv run` that vbisect has too, by the name of the argument that each sets.
_SHARED_FLAGS = {
    "--group": "group",
    "--only-group": "group",
    "--extra": "extra",
    "--with": "with",
    "-w": "with",
    "--with-requirements": "requirements",
    "--python": "python",
    "-p": "python",
}
# Those that only say how uv keeps its own environment, or what it prints.
_IDLE_FLAGS = [
    "--frozen",
    "--locked",
    "--no-sync",
    "--exact",
    "--isolated",
    "--active",
    "--no-editable",
    "--no-project",
    "--dev",
    "--no-dev",
    "--only-dev",
    "--all-groups",
    "--no-default-groups",
    "--all-packages",
    "--offline",
    "--no-progress",
    "--script",
    "-s",
    "--quiet",
    "-q",
    "--verbose",
    "-v",
    "--",
]


class Launched(NamedTuple):
    """A command without its launcher, and what the launcher was told."""

    words: tuple[str, ...]
    flags: dict[str, list[str]]  # the values, by the name of vbisect's argument
    all_extras: bool


def without_launcher(words: Sequence[str]) -> Launched:
    """Return the command that a launcher would run. Raises InputError for a flag that cannot be followed."""
    if len(words) < 3 or Path(words[0]).stem not in _LAUNCHERS or words[1] != "run":
        return Launched(tuple(words), {}, all_extras=False)
    launcher = f"{Path(words[0]).stem} run"
    rest = list(words[2:])
    flags: dict[str, list[str]] = {}
    all_extras = False
    while rest and rest[0].startswith("-"):
        flag, has_value, value = rest.pop(0).partition("=")
        if flag in ("-m", "--module"):
            rest = ["python", "-m", *rest]
        elif flag == "--all-extras":
            all_extras = True
        elif flag in _SHARED_FLAGS and (has_value or rest):
            flags.setdefault(_SHARED_FLAGS[flag], []).append(value or rest.pop(0))
        elif flag not in _IDLE_FLAGS:
            message = f"`{launcher}` would run it outside the cell, and vbisect has nothing like its {flag}"
            raise InputError(message, f"leave out `{launcher}` with its flags")
    return Launched(tuple(rest), flags, all_extras)

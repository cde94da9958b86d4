"""`[tool.vbisect]` in pyproject.toml holds what a project wants to say once, in place of flags."""

import functools
import shlex
from pathlib import Path
from typing import NamedTuple

from vbisect.formats import toml
from vbisect.formats.matrix_keys import KEYS
from vbisect.formats.setting import Setting, with_normal_keys
from vbisect.formats.text import read_text

TABLE = "[tool.vbisect]"
# The flags of a project, by what kind of value each takes.
_TEXT_FLAGS = ("good", "bad", "file")
_LIST_FLAGS = ("group", "extra", "editable")
_SWITCHES = ("all-extras",)
_PLURALS = {"groups": "group", "extras": "extra"}


class ProjectSettings(NamedTuple):
    """What the table says."""

    command: tuple[str, ...]
    keys: dict[str, Setting]  # those of a matrix
    flags: dict[str, str | list[str] | bool]  # by the flag's name without dashes in front


def read_settings(folder: Path) -> ProjectSettings:
    """Return the settings of the project in a folder. Raises InputError for an unknown key or a wrong value."""
    file = folder / "pyproject.toml"
    if not file.is_file():
        return ProjectSettings((), {}, {})
    text = read_text(file)
    tools = toml.parse(text).get("tool")
    if not isinstance(tools, dict) or "vbisect" not in tools:
        return ProjectSettings((), {}, {})
    table = Setting(("tool", "vbisect"), tools["vbisect"], functools.partial(toml.locate, text), folder)

    command: tuple[str, ...] = ()
    keys = {}
    flags: dict[str, str | list[str] | bool] = {}
    for written, setting in with_normal_keys(table.table(f'{TABLE} and then command = "pytest"')).items():
        key = _PLURALS.get(written, written)
        if key == "command":
            command = _words(setting)
        elif key in _TEXT_FLAGS:
            flags[key] = setting.text(f'{key} = "..."')
        elif key in _LIST_FLAGS:
            flags[key] = setting.texts(f'{key} = ["test"]')
        elif key in _SWITCHES:
            flags[key] = setting.boolean()
        elif key in KEYS:
            keys[key] = setting
        else:
            raise setting.unknown_key(key, ("command", *_TEXT_FLAGS, *_LIST_FLAGS, *_SWITCHES, *KEYS))
    return ProjectSettings(command, keys, flags)


def _words(setting: Setting) -> tuple[str, ...]:
    """Return the words of a command, which is a list of them or a line as for a shell."""
    example = "command = \"pytest -m 'not slow'\""
    if isinstance(setting.value, list):
        return tuple(setting.texts(example))
    try:
        return tuple(shlex.split(setting.text(example)))
    except ValueError:
        raise setting.expected("a command whose quotes are closed", example) from None

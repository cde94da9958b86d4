"""The matrix is put together here from a file's keys, the flags that win over them, and a script's header."""

import functools
import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vbisect import redaction
from vbisect.formats import toml
from vbisect.formats.command_files import files_mentioned, files_named
from vbisect.formats.draft_mark import REPRO, archives_of, has_mark, is_draft
from vbisect.formats.matrix_axes import read_axes
from vbisect.formats.matrix_keys import KEYS, READERS, read_needs, read_variables
from vbisect.formats.requirements import Fetch, no_fetch
from vbisect.formats.script_header import read_header
from vbisect.formats.setting import Setting, with_normal_keys
from vbisect.formats.text import MEGABYTE, Text, read_text
from vbisect.model.matrix import PYTHON, Matrix, Needs, PackageAxis


def load_matrix(
    path: Path | None,
    flags: Mapping[str, Setting] = {},
    script: Path | None = None,
    fetch: Fetch = no_fetch,
    *,
    command: Sequence[str] = (),
    trusts_drafts: bool = False,
    defaults: Mapping[str, Setting] = {},
) -> Matrix:
    """Return the matrix that a file, the flags and a script's header describe. The `defaults` give way to all.

    A draft is a file made from a stranger's bug report. If the matrix file, the script or a file in the command
    is one, runs are confined whatever the keys say, unless `trusts_drafts` is set.
    """
    in_file: dict[str, Setting] = {}
    is_drafted = False
    if path:
        text = read_text(path, limit=MEGABYTE)
        in_file = _settings_in(text, path.parent)
        is_drafted = has_mark(text.content.encode())
    settings = {**defaults, **in_file, **flags}
    fields = _simple_fields(settings)
    # These two are tables, and a flag replaces one entry rather than the whole.
    axes = _merged_axes(defaults, in_file, flags)
    env = _merged_variables(defaults, in_file, flags)
    redaction.hide_variables(env)

    words = list(command)
    if script:
        words.append(str(script))
    drafts = [file for file in files_mentioned(words) if is_draft(file)]
    is_confined = (is_drafted or bool(drafts)) and not trusts_drafts
    if is_confined:
        if path and is_drafted and is_draft(path.parent / REPRO):  # for `shell`, which names no script
            drafts.append(str(path.parent / REPRO))
        inputs = (*fields.get("inputs", ()), *_inputs_of_drafts(drafts, words))
        fields |= {"sandbox": True, "is_isolated": True, "inputs": inputs}

    header_needs = Needs()
    requires_python = ""
    if script:
        header_needs, requires_python = read_header(script, is_confined=is_confined)
    needs = [read_needs(settings[key], fetch) for key in ("with", "constraints", "requirements") if key in settings]

    python_is_axis = False
    if PYTHON in settings:
        python_is_axis = isinstance(settings[PYTHON].value, list) or len(fields[PYTHON]) > 1
    places = {key: setting.where for key, setting in settings.items()}
    return Matrix(
        packages=axes,
        python_is_axis=python_is_axis,
        requires_python=requires_python,
        needs=Needs.join([*needs, header_needs]),
        env=env,
        places={"": str(path or ""), **places},
        **fields,
    )


def _settings_in(text: Text, folder: Path) -> dict[str, Setting]:
    """Return the top-level settings of a matrix file in this folder, by key."""
    root = Setting((), toml.parse(text), functools.partial(toml.locate, text), folder)
    return with_normal_keys(root.table(""))


def _simple_fields(settings: Mapping[str, Setting]) -> dict[str, Any]:
    """Return the fields of `Matrix` that one key alone decides. Raises InputError for an unknown key."""
    fields = {}
    for key, setting in settings.items():
        if key not in KEYS:
            raise setting.unknown_key(key, KEYS)
        if reader := READERS.get(key):
            fields[key.replace("-", "_")] = reader(setting)
    return fields


def _merged_axes(*layers: Mapping[str, Setting]) -> tuple[PackageAxis, ...]:
    """Return the axes in `packages` of each layer of settings. A later layer replaces an axis of the same name."""
    axes = {}
    for layer in layers:
        if "packages" in layer:
            for axis in read_axes(layer["packages"]):
                axes[axis.name] = axis
    return tuple(axes.values())


def _merged_variables(*layers: Mapping[str, Setting]) -> dict[str, str]:
    """Return the variables in `env` of each layer of settings. A later layer replaces one of the same name."""
    variables = {}
    for layer in layers:
        if "env" in layer:
            variables.update(read_variables(layer["env"]))
    return variables


def _inputs_of_drafts(drafts: Sequence[str], command: Sequence[str]) -> list[str]:
    """Return patterns for what an isolated run needs: the drafts, their archives, and files that the user typed."""
    files = list(drafts)
    for draft in drafts:
        files += archives_of(draft)
    files += [file for file in files_named(command) if not os.path.isabs(file)]
    return [glob.escape(os.path.abspath(file)) for file in files]

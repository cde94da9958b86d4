"""This reads what `pip freeze` and `pip list` print, and requirements files in which everything is pinned."""

import re
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name, is_normalized_name

from vbisect.errors import InputError
from vbisect.formats.locks.entries import checked_entry
from vbisect.formats.locks.graph import Entry, Lock
from vbisect.formats.project.workspace import read_pyproject
from vbisect.formats.requirements import Fetch, requirements_in
from vbisect.formats.text import Text
from vbisect.index.indexes import local_path
from vbisect.model.matrix import Needs
from vbisect.model.requirement import exact_version, parsed

# A line such as `-e ./lib`.
_EDITABLE = re.compile(r"(?m)^[ \t]*(?:-e|--editable)[ \t=](.*)")
# The name in `#egg=my-lib`, without a version after it.
_EGG_NAME = re.compile(r"[#&]egg=([A-Za-z0-9][\w.]*(?:-[A-Za-z][\w.]*)*)")
# The name in comments that end a text, as in `# Editable install with no version control (lib==1.0)`.
_NAME_IN_COMMENT = re.compile(r"#.*\(([A-Za-z0-9][\w.-]*)==[^)]*\)\s*\n(?:#.*\n)*\Z")
# The version in a comment of pip-compile or uv: `with Python 3.11`, `--python-version 3.11`.
_PYTHON_IN_COMMENT = re.compile(r"(?m)^#.*(?:with Python|--python(?:-version)?[= ]) ?(\d\.\d+)")
# A row of `pip list`, such as `lib 1.0 /home/me/lib`. The third column is the folder of an editable install.
_ROW = re.compile(r"(?m)^(?P<name>[\w.-]+) +(?P<version>\d\S*) *(?P<rest>.*)")


def read_freeze(text: Text, base: Path, fetch: Fetch) -> Lock:
    """Return the lock in a list of pinned requirements. Raises InputError if one is not pinned."""
    # An editable install is the user's own project, at a path that may be of another machine.
    without_editables = Text(text.name, _EDITABLE.sub("", text.content))
    needs = requirements_in(without_editables, base, fetch=fetch)
    entries = []
    unnamed = []
    for line in _EDITABLE.finditer(text.content):
        name = canonicalize_name(_editable_name(line, text, base))
        if is_normalized_name(name):
            entries.append(Entry(name, is_project=True))
        else:
            unnamed.append(line[0].strip())
    entries += _pinned_entries(needs)
    entries += [Entry(source, source=source) for source in needs.sources]

    python = python_named_in(text.content)
    notes = tuple(f"`{line}` is installed only if --editable names it" for line in unnamed)
    return Lock(text.name, tuple(entries), python, notes=notes, index_lines=needs.index_lines, unnamed=tuple(unnamed))


def python_named_in(content: str) -> str:
    """Return the Python that a comment says a file was compiled for, or ""."""
    if comment := _PYTHON_IN_COMMENT.search(content):
        return comment[1]
    return ""


def read_pip_list(text: Text, start: int) -> Lock:
    """Return the lock in the table of `pip list`, whose rows begin at the offset `start`."""
    entries = []
    for row in _ROW.finditer(text.content[start:]):
        has_folder = "/" in row["rest"] or "\\" in row["rest"]
        try:
            entries.append(checked_entry(row["name"], row["version"], is_project=has_folder))
        except ValueError:
            where = text.at(start + row.start())
            raise InputError(f"`{row[0][:60]}` is no package and version", "remove that line", where) from None
    return Lock(text.name, tuple(entries))


def read_pip_list_json(name: str, rows: list[Any]) -> Lock:
    """Return the lock in the parsed output of `pip list --format json`."""
    entries = []
    for row in rows:
        entries.append(checked_entry(row["name"], row["version"], is_project="editable_project_location" in row))
    return Lock(name, tuple(entries))


def _pinned_entries(needs: Needs) -> list[Entry]:
    """Return an entry for each requirement. Raises InputError if one is not pinned."""
    entries = []
    for text in needs.requirements:
        requirement = parsed(text)
        version = exact_version(requirement)
        if not version or not re.match(r"v?\d", version):
            hint = "give `pip freeze` output or a lock file; loose requirements go with `-r FILE --good DATE`"
            raise InputError(f"`{requirement}` is not pinned", hint, needs.places[requirement.name])
        entries.append(checked_entry(requirement.name, version, marker=str(requirement.marker or "")))
    return entries


def _editable_name(line: re.Match[str], text: Text, base: Path) -> str:
    """Return the package of an `-e` line, by the line, pip's comment above it, or its folder; else ""."""
    if egg := _EGG_NAME.search(line[0]):
        return egg[1]
    above = text.content[: line.start()][-1000:]
    if comment := _NAME_IN_COMMENT.search(above):
        return comment[1]
    with_extras = line[1].partition(" #")[0].strip()
    location = re.sub(r"\[.*\]$", "", with_extras)
    try:
        return read_pyproject(local_path(location) or base / location).name
    except (InputError, OSError, ValueError):
        return ""

"""A pin is worked into the text of a requirements file or a pyproject.toml, with a comment that says why.

An entry is a requirement as it is written there. A home is a list that the pin must be added to as a new entry.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.errors import InputError
from vbisect.formats.pin_comments import OWN_COMMENT
from vbisect.formats.pin_edit import Edit
from vbisect.formats.pin_in_poetry import Keys, pin_in_poetry
from vbisect.formats.project import pyproject
from vbisect.formats.project.standard_tables import POETRY_MAIN, poetry_groups
from vbisect.formats.project.workspace import Pyproject
from vbisect.formats.requirement_lines import joined, lines_of, split_options
from vbisect.formats.toml_arrays import Array, parse_with_arrays, value_of, with_member
from vbisect.model.requirement import parsed

# White space, which may go on to the next line after a backslash.
_SPACE = r"(?:\s|\\(?=[\r\n]))*"
# The start of an entry, such as `requests[socks] >=2, <3`. Its groups are the name and the clauses.
_SPECIFIER = re.compile(
    rf"([A-Za-z0-9][\w.-]*)(?:{_SPACE}\[[^\]]*\])?(?:{_SPACE}\(?{_SPACE}(?=[<>=!~]))?"
    rf"((?:(?:{_SPACE},{_SPACE})?[<>=!~]=?=?\s*[\w.*+!-]+)*)"
)
# What may follow the clauses: a marker, an option, or nothing.
_AFTER_SPECIFIER = re.compile(r"[\s\\,)]*(;|-[-C]|$)")
# The line `[dependency-groups]`.
_GROUPS_HEADER = re.compile(r"""(?:^|[\r\n])[ \t]*\[[ \t]*["']?dependency-groups["']?[ \t]*\][^\r\n]*""")


def narrowed_entry(entry: str, edit: Edit) -> str | None:
    """Return the entry with the pin worked in, or None if it is no place for that pin."""
    pin = edit.pin
    match = _SPECIFIER.match(entry)
    if not match or canonicalize_name(match[1]) != parsed(pin).name:
        return None
    if "${" in entry or not _AFTER_SPECIFIER.match(entry, match.end()):  # a variable, or a path or URL of that name
        return None
    if marker := parsed(pin).marker:
        requirement, _options = split_options(joined(entry))
        if marker != parsed(requirement).marker:
            return None
    written = match[2]
    old = [clause.strip("\\ \t\r\n") for clause in written.split(",") if clause]
    new = edit.applied_to(old)
    if new == old:
        return entry
    separator = ","
    if ", " in written:
        separator = ", "
    return entry[: match.start(2)] + separator.join(new) + entry[match.end(2) :]


def pin_in_requirements(text: str, edit: Edit, newline: str, homes: Sequence[str] | None) -> str:
    """Return the text of a requirements file with each entry for the pin's package narrowed.

    The pin is also added as a last line if there are `homes`; or, if they are None, where no entry took it.
    """
    pin, comment, _ = edit
    placed = False
    for line in reversed(list(lines_of(text))):
        entry = text[line.start : line.end]
        if edited := narrowed_entry(entry, edit):
            placed = True
            if edited != entry:
                text = text[: line.start] + edited + commented(text[line.end :], comment)
    needs_line = bool(homes)
    if homes is None:
        needs_line = not placed
    if not needs_line:
        return text
    if text.rstrip("\r\n").endswith("\\"):  # which would join the new line to the last
        text = text.rstrip("\r\n") + 2 * newline
    return _ended(text, newline) + pin + comment + newline


def _ended(text: str, newline: str) -> str:
    """Return the text, ready for another line."""
    if not text or text.endswith(("\n", "\r")):
        return text
    return text + newline


def pin_in_project(name: str, text: str, edit: Edit, newline: str, homes: Sequence[str] | None) -> str:
    """Return the text of a pyproject.toml with each entry for the pin's package narrowed.

    The pin is also added to each of `homes`; or, if they are None, to the first list where no entry took it.
    """
    pin, comment, _ = edit
    lists = _lists_in(name, text)
    spans = []
    for array in lists.values():
        spans += array.strings
    placed = False
    for start, end in sorted(spans, reverse=True):  # so that an edit moves no entry that is still to come
        entry = value_of(name, text[start:end]).strip()
        if edited := narrowed_entry(entry, edit):
            placed = True
            if edited != entry:
                text = with_entry(text[:start], _quoted(edited, text[start]), text[end:], comment)
    if homes is None and not placed:
        homes = list(lists)[:1]
    tables = _poetry_tables(name, text)
    homes_in_tables = []
    for home in homes or ():
        if home not in lists and home in tables:
            homes_in_tables.append(tables[home])
        elif home not in lists and home == pyproject.DEV and tables:
            homes_in_tables.append(("tool", "poetry", "group", "dev", "dependencies"))
        else:
            text = _added_to_list(name, text, home, pin, comment, newline)
    if tables:
        text = pin_in_poetry(name, text, edit, newline, list(tables.values()), homes_in_tables)
    return text


def _poetry_tables(name: str, text: str) -> dict[str, Keys]:
    """Return the keys of each of Poetry's tables of dependencies, by the place of the list that it stands for."""
    document, _ = parse_with_arrays(name, text)
    project = Pyproject(Path(name), document)
    tables = {f"dependency-groups.{group}": keys for group, keys in poetry_groups(project).items()}
    if project.table(*POETRY_MAIN):
        tables[pyproject.PLAIN] = POETRY_MAIN
    return tables


def _added_to_list(name: str, text: str, home: str, pin: str, comment: str, newline: str) -> str:
    """Return the text with the pin as a new entry of one list. The group `dev` is made if it is missing."""
    if home not in _lists_in(name, text):
        text = _with_dev_group(text, newline)
    array = _lists_in(name, text).get(home)
    if array is None:
        raise InputError(f"there is no list {home}, and none can be added", "add it by hand", name)
    member = _quoted(pin.replace('"', "'"), '"')
    text, start = with_member(text, array, member, newline)
    return with_entry(text[:start], member, text[start + len(member) :], comment)


def _lists_in(name: str, text: str) -> dict[str, Array]:
    """Return where the lists of requirements are in the text, by their place."""
    document, arrays = parse_with_arrays(name, text)
    by_place = {}
    of_pdm = Pyproject(Path(name), document).table("tool", "pdm", "dev-dependencies")
    lists = {f"dependency-groups.{group}": listed for group, listed in of_pdm.items()}
    for place, listed in (lists | pyproject.lists_in(document)).items():
        if listed and isinstance(listed[0], str):  # an array of tables has no label
            by_place[place] = arrays[listed[0]]
    return by_place


def _with_dev_group(text: str, newline: str) -> str:
    """Return the text with an empty group `dev`."""
    header = _GROUPS_HEADER.search(text)
    if header:
        return f"{text[: header.end()]}{newline}dev = []{text[header.end() :]}"
    return _ended(text, newline) + newline.join(["", "[dependency-groups]", "dev = []", ""])


def _quoted(entry: str, quote: str) -> str:
    """Return the entry as a TOML string, in the given quotes if it can be."""
    if quote == "'" and "'" not in entry:
        return f"'{entry}'"
    return json.dumps(entry)


def with_entry(head: str, entry: str, tail: str, comment: str) -> str:
    """Return the three parts as one text, with the comment at the end of the entry's line."""
    start_of_line = re.split(r"[\r\n]", head)[-1]
    return head + entry + commented(tail, comment, shares_line="," in start_of_line)


def commented(rest: str, comment: str, *, shares_line: bool = False) -> str:
    """Return the text after an entry, with the comment at the end of its first line.

    It replaces an earlier comment of ours, unless that may be about another entry on the same line.
    """
    line = re.split(r"[\r\n]", rest)[0]
    has_next_entry = re.match(r"""[ \t]*,[ \t]*["']""", line)
    earlier = f"({OWN_COMMENT})?"
    if (shares_line or has_next_entry) and not line.endswith(comment):
        earlier = ""
    return re.sub(rf"{earlier}(?=[\r\n]|\Z)", lambda _: comment, rest, count=1)

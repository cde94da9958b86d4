"""A pin is worked into Poetry's tables in a pyproject.toml."""

from collections.abc import Sequence
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Item

from vbisect.errors import InputError
from vbisect.formats.pin_comments import without_own_comment
from vbisect.formats.pin_edit import Edit
from vbisect.formats.project.standard_tables import poetry_requirements
from vbisect.model.requirement import parsed
from vbisect.model.specifiers import clauses_of

Keys = tuple[str, ...]  # the path to a table


def pin_in_poetry(name: str, text: str, edit: Edit, newline: str, tables: Sequence[Keys], homes: Sequence[Keys]) -> str:
    """Return the text with each entry for the pin's package in the `tables` narrowed, and one added to each home."""
    pin, comment, _ = edit
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise InputError(f"this is not valid TOML: {error}", "`poetry check` says more", name) from None
    package = parsed(pin).name
    for keys in tables:
        table = _table_at(document, keys)
        for key in list(table):
            if canonicalize_name(key) == package and _narrow(table, key, edit, name):
                _add_comment(table, key, comment)
    for keys in homes:
        table = _table_at(document, keys)
        if not any(canonicalize_name(key) == package for key in table):
            table[package] = ",".join(clauses_of(pin)) or "*"
            table[package].trivia.trail = newline
            _add_comment(table, package, comment)
    return tomlkit.dumps(document)


def _table_at(document: Any, keys: Keys) -> Any:
    """Return the table under the keys, which is made if it is missing."""
    table = document
    for key in keys:
        if key not in table:
            table[key] = tomlkit.table(is_super_table=key != keys[-1])
        table = table[key]
    return table


def _narrow(holder: Any, key: str | int, edit: Edit, where: str) -> bool:
    """Work the pin into a range, a table that has one, or a list of such tables. Return whether anything changed."""
    entry = holder[key]
    if isinstance(entry, list):
        changes = [_narrow(entry, position, edit, where) for position in range(len(entry))]
        return any(changes)
    if isinstance(entry, dict):
        return "version" in entry and _narrow(entry, "version", edit, where)
    if "|" in entry:  # alternatives, which one list of clauses cannot say
        return False
    (requirement,) = poetry_requirements({parsed(edit.pin).name: str(entry)}, where)
    old = clauses_of(requirement)
    new = edit.applied_to(old)
    if new == old:
        return False
    holder[key] = ",".join(new) or "*"
    return True


def _add_comment(table: Any, key: str, comment: str) -> None:
    """Put the comment at the end of an entry's line, after any that the user wrote."""
    item: Item = table[key]
    if isinstance(item, dict) and not isinstance(item, InlineTable):
        item = item["version"]
    trivia = item.trivia
    whole = without_own_comment(trivia.comment_ws + trivia.comment) + comment
    trivia.comment = whole.lstrip()
    trivia.comment_ws = whole.removesuffix(trivia.comment)

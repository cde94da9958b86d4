"""A pin is worked into a list of setup.cfg, tox.ini or setup.py. Every byte that need not change stays as it is."""

import ast
import json
import re
from collections.abc import Iterable, Sequence

from vbisect.errors import InputError
from vbisect.formats import ini
from vbisect.formats.pin_edit import Edit
from vbisect.formats.pin_text import commented, narrowed_entry, with_entry
from vbisect.formats.project.pyproject import PLAIN
from vbisect.formats.project.setup_py import requirement_lists, text_of
from vbisect.formats.project.sourced_needs import requirement_in
from vbisect.formats.toml_arrays import Array, with_member

_ENTRY_ON_A_LINE = re.compile(r"[^;\s](?:[^;]*[^;\s])?")
_EXTRA = "extras_require."


def lists_in_ini(text: str) -> dict[str, list[str]]:
    """Return the requirements of each list of a setup.cfg or a tox.ini, by its place."""
    return {place: _requirements(ini.texts_of(text, value)) for place, value in _ini_values(text).items()}


def lists_in_setup_py(text: str) -> dict[str, list[str]]:
    """Return the requirements of each literal list of a setup.py, by its place."""
    lists = {place: _requirements(map(text_of, node.elts)) for place, node in _python_lists(text).items()}
    if lists and "install_requires" not in text:
        lists[PLAIN] = []
    return lists


def pin_in_ini(text: str, edit: Edit, newline: str, homes: Sequence[str]) -> str:
    """Return the text of a setup.cfg or a tox.ini with each entry narrowed, and one added to each of the homes."""
    pin, comment, _ = edit
    spans = []
    for value in _ini_values(text).values():
        spans += value.lines
    for start, end in sorted(spans, reverse=True):
        edited = narrowed_entry(text[start:end], edit)
        if edited and edited != text[start:end]:
            text = text[:start] + edited + commented(text[end:], comment)
    for home in homes:
        value = _ini_values(text)[home]
        if len(value.lines) > 1 and _is_on_one_line(text, value):  # a second line would make markers of the others
            end = value.lines[-1][1]
            text = f"{text[:end]}; {pin}{commented(text[end:], comment, shares_line=True)}"
            continue
        last_line = re.split(r"[\r\n]", text[: value.end])[-1]
        indent = last_line.removesuffix(last_line.lstrip()) or "    "
        text = f"{text[: value.end]}{newline}{indent}{pin}{comment}{text[value.end :]}"
    return text


def pin_in_setup_py(name: str, text: str, edit: Edit, newline: str, homes: Sequence[str]) -> str:
    """Return the text of a setup.py with each entry narrowed, and one added to each of the homes."""
    pin, comment, _ = edit
    strings = {}
    for node in _python_lists(text).values():
        for member in node.elts:
            strings[_span_of(member, text)] = text_of(member)
    for (start, end), entry in sorted(strings.items(), reverse=True):
        edited = narrowed_entry(entry, edit)
        if edited and edited != entry:
            text = with_entry(text[:start], _quoted(edited, text[end - 1]), text[end:], comment)
    for home in homes:
        if home not in _python_lists(text):
            raise InputError("it has no install_requires", "add it by hand", name)
        start, end = _span_of(_python_lists(text)[home], text)
        if text[start] not in "[(":
            text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
        node = _python_lists(text)[home]
        start, end = _span_of(node, text)
        array = Array(opening=start, closing=end - 1, last=start + 1)
        quote = '"'
        if node.elts:
            _, array.last = _span_of(node.elts[-1], text)
            quote = text[array.last - 1]
            if comma := re.match(r"\s*,", text[array.last :]):
                array.last += comma.end()
        member_text = _quoted(pin, quote)
        if isinstance(node, ast.Tuple) and not node.elts:  # one member alone makes no tuple
            member_text += ","
        text, start = with_member(text, array, member_text, newline)
        text = with_entry(text[:start], member_text, text[start + len(member_text) :], comment)
    return text


def _ini_values(text: str) -> dict[str, ini.Value]:
    """Return the values that list requirements, by their place. tox's `deps` count as plain dependencies."""
    by_place = {}
    for (section, key), value in ini.values_in(text).items():
        if section.startswith("options"):
            value = _split_if_on_one_line(text, value)
        if (section, key) == ("options", "install_requires"):
            by_place[PLAIN] = value
        elif (section, key) == ("testenv", "deps"):
            by_place.setdefault(PLAIN, value)
        elif section == "options.extras_require":
            by_place[_EXTRA + key] = value
    return by_place


def _split_if_on_one_line(text: str, value: ini.Value) -> ini.Value:
    """Return a value of setup.cfg with a span for each entry. On the key's own line, semicolons part them."""
    if not _is_on_one_line(text, value):
        return value
    ((start, end),) = value.lines
    return value._replace(lines=[entry.span() for entry in _ENTRY_ON_A_LINE.finditer(text, start, end)])


def _is_on_one_line(text: str, value: ini.Value) -> bool:
    """Return whether a value has nothing but what stands on the line of its key."""
    return bool(value.lines) and all(re.split(r"[\r\n]", text[:start])[-1].strip() for start, _ in value.lines)


def _python_lists(text: str) -> dict[str, ast.List | ast.Tuple]:
    """Return the literal lists of a setup.py, by their place."""
    lists = requirement_lists(text)
    return {place.replace("install_requires", PLAIN): node for place, node in lists.items()}


def _requirements(texts: Iterable[str]) -> list[str]:
    """Return those of the texts that are requirements on a package of the index."""
    requirements = []
    for text in texts:
        requirement = requirement_in(text)
        if requirement and not requirement.url:
            requirements.append(text)
    return requirements


def _span_of(node: ast.expr, text: str) -> tuple[int, int]:
    """Return where an expression starts and ends in the text. The parser counts columns in bytes."""
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)?", text)

    def offset(line: int, column: int) -> int:
        """Return the offset of a line's column."""
        before = lines[line - 1].encode(errors="surrogateescape")[:column]
        return sum(map(len, lines[: line - 1])) + len(before.decode(errors="surrogateescape"))

    assert node.end_lineno and node.end_col_offset
    return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)


def _quoted(entry: str, quote: str) -> str:
    """Return the entry as a Python string, in the given quotes if it can be."""
    if quote == "'":
        return repr(entry)
    return json.dumps(entry)

"""A script's inline metadata (PEP 723)."""

import re
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from vbisect.errors import InputError
from vbisect.formats import toml
from vbisect.formats.requirements import one_need
from vbisect.formats.text import Text, read_text
from vbisect.model.matrix import Needs

_BLOCK = re.compile(r"^# /// script[ \t]*\n((?:#.*\n)*?)# ///[ \t]*$", re.MULTILINE)


def read_header(script: Path) -> tuple[Needs, str]:
    """Its dependencies, and its `requires-python`."""
    text = read_text(script)
    block = _BLOCK.search(text.content)
    if not block:
        return Needs(), ""
    padding = "\n" * text.content.count("\n", 0, block.start(1))  # keeps the line numbers true
    header = Text(text.name, padding + re.sub(r"(?m)^# ?", "", block[1]))
    table = toml.parse(header)
    listed, where = table.get("dependencies", []), toml.locate(header, "dependencies")
    if not isinstance(listed, list) or not all(isinstance(entry, str) for entry in listed):
        raise InputError("`dependencies` must be a list of requirements", 'as in ["numpy<2"]', where)
    pythons = str(table.get("requires-python", ""))
    try:
        SpecifierSet(pythons)
    except InvalidSpecifier:
        where = toml.locate(header, "requires-python")
        raise InputError(f"`{pythons}` is not a range of Pythons", 'write it like ">=3.9"', where) from None
    return Needs.join(one_need(entry, script.parent, where) for entry in listed), pythons

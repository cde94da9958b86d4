"""A file that pins are written into. Every byte that need not change stays as it is."""

from __future__ import annotations

import codecs
import difflib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name

from vbisect.errors import InputError
from vbisect.formats import toml
from vbisect.formats.requirements import as_constraints, lines_of, one_need, read_requirements, without_options
from vbisect.formats.text import decode, read_bytes, shown
from vbisect.model.matrix import Needs
from vbisect.model.narrowing import clauses_of, narrowed
from vbisect.model.requirement import parsed

_GENERATED = re.compile(r"(?im)^#.*(auto-?generated|@generated|generated (by|with)|do not edit)|^# +via\b|\s--hash[= ]")
_SPACE = r"(?:\s|\\\r?\n)*"
_SPECIFIER = re.compile(
    rf"([A-Za-z0-9][\w.-]*)(?:{_SPACE}\[[^\]]*\])?(?:{_SPACE}\(?{_SPACE}(?=[<>=!~]))?"
    rf"((?:(?:{_SPACE},{_SPACE})?[<>=!~]=?=?\s*[\w.*+!-]+)*)"
)
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_PLACEHOLDER = "vbisect-placeholder-{}"


@dataclass(frozen=True)
class PinFile:
    path: Path
    original: bytes
    needs: Needs
    subjects: frozenset[str]

    @classmethod
    def read(cls, path: Path, subjects: Sequence[str], *, to_edit: bool) -> PinFile:
        content = read_bytes(path, "--file")
        text = decode(shown(path), content)
        if path.suffix == ".lock" or path.name.startswith("pylock.") or (to_edit and _GENERATED.search(text.content)):
            named = re.findall(r"[\w./-]+\.in\b|pyproject\.toml", text.content[:2000])
            source = named[0] if named else "pyproject.toml" if path.suffix != ".txt" else path.with_suffix(".in").name
            hint = f"pin in the file that it is made from, probably {source}, and generate it again"
            raise InputError("it is generated or hashed, so an edit would not last", hint, text.name)
        if path.suffix.lower() == ".toml":
            lists = _relevant_lists(toml.parse(text), frozenset(subjects))
            if not lists:
                raise InputError("it has no [project] dependencies or groups", "name a requirements file", text.name)
            entries = [entry for listed in lists for entry in listed if isinstance(entry, str)]
            needs = Needs.join(one_need(e, path.parent, text.at(max(0, text.content.find(e)))) for e in entries)
        else:
            needs = read_requirements(path, "--file")
        return cls(
            path, content, as_constraints(needs) if "constraint" in path.name.lower() else needs, frozenset(subjects)
        )

    def with_pins(self, pins: Sequence[str], reason: str) -> bytes:
        bom = next((mark for mark in _BOMS if self.original.startswith(mark)), b"")
        encoding = _BOMS.get(bom) or json.detect_encoding(self.original)
        text = self.original[len(bom) :].decode(encoding, "surrogateescape")
        newline = "\r\n" if "\r\n" in text else "\n"
        comment = "  # vbisect: " + " ".join(reason.encode("ascii", "replace").decode().split()).rstrip("\\")
        for pin in pins:
            if self.path.suffix.lower() == ".toml":
                text = _pin_in_project(text, pin, comment, self.subjects)
                text = re.sub(r"(?<!\r)\n", newline, text) if text.count("\r\n") > text.count("\n") / 2 else text
            else:
                text = _pin_in_requirements(text, pin, comment, newline)
        return bom + text.encode(encoding, "surrogateescape")

    def diff(self, edited: bytes) -> str:
        name = shown(self.path)
        before, after = (decode(name, content).content.splitlines() for content in (self.original, edited))
        return "\n".join(difflib.unified_diff(before, after, name, name, lineterm="", n=1))


def _narrow(entry: str, pin: str) -> str | None:
    """The entry with the pin worked in, or None if it is no place for that pin."""
    found = _SPECIFIER.match(entry)
    if not found or canonicalize_name(found[1]) != parsed(pin).name or "@" in entry.partition(";")[0]:
        return None
    marker = parsed(pin).marker
    if marker and marker != parsed(without_options(re.sub(r"\\\r?\n", " ", entry))).marker:
        return None
    old = [clause.strip("\\ \t\r\n") for clause in found[2].split(",") if clause]
    new = narrowed(old, clauses_of(pin))
    if new == old:
        return entry
    return entry[: found.start(2)] + (", " if ", " in found[2] else ",").join(new) + entry[found.end(2) :]


def _pin_in_requirements(text: str, pin: str, comment: str, newline: str) -> str:
    placed = False
    for line in reversed(list(lines_of(text))):
        entry = text[line.start : line.end]
        if edited := _narrow(entry, pin):
            placed = True
            if edited != entry:
                text = text[: line.start] + edited + _commented(text[line.end :], comment)
    if placed:
        return text
    return (text if not text or text.endswith("\n") else text + newline) + pin + comment + newline


def _pin_in_project(text: str, pin: str, comment: str, subjects: frozenset[str]) -> str:
    document = tomlkit.parse(text)
    entries: list[str] = []

    def placeholder(entry: str, quote: str) -> str:
        entries.append(json.dumps(entry) if quote != "'" or "'" in entry else f"'{entry}'")
        return _PLACEHOLDER.format(len(entries))

    placed = False
    for listed in _all_lists(document):
        for position, entry in enumerate(listed):
            if isinstance(entry, str) and (edited := _narrow(str(entry), pin)):
                placed = True
                if edited != entry:
                    listed[position] = placeholder(edited, listed.item(position).as_string()[0])
    if not placed:
        home = next((each for each in _all_lists(document) if _mentions(each, subjects)), None)
        (home if home is not None else next(_all_lists(document))).append(placeholder(pin.replace('"', "'"), '"'))
    # tomlkit cannot put a comment after an array's member, so that is done to its output.
    text = document.as_string()
    for number, entry in enumerate(entries, 1):
        head, _, tail = text.partition(f'"{_PLACEHOLDER.format(number)}"')
        text = head + entry + _commented(tail, comment)
    return text


def _commented(rest: str, comment: str) -> str:
    """Add the comment to the first line, in place of an earlier one of ours."""
    return re.sub(r"(  # vbisect: [^\r\n]*)?(?=\r?\n|\Z)", lambda _: comment, rest, count=1)


def _all_lists(document: Any) -> Iterator[Any]:
    project = document.get("project", {})
    tables = [
        project.get("optional-dependencies") if isinstance(project, dict) else None,
        document.get("dependency-groups"),
    ]
    found = [project.get("dependencies")] if isinstance(project, dict) else []
    found += [listed for table in tables if isinstance(table, dict) for listed in table.values()]
    return (listed for listed in found if isinstance(listed, list))


def _relevant_lists(document: Any, subjects: frozenset[str]) -> list[Any]:
    """The dependencies, and the extras and groups that the matrix's packages are in."""
    return [listed for rank, listed in enumerate(_all_lists(document)) if not rank or _mentions(listed, subjects)]


def _mentions(listed: Any, subjects: frozenset[str]) -> bool:
    names = (_SPECIFIER.match(entry) for entry in listed if isinstance(entry, str))
    return any(name and canonicalize_name(name[1]) in subjects for name in names)

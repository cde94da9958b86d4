"""A file that pins are written into. Every byte that need not change stays as it is."""

from __future__ import annotations

import codecs
import difflib
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit
from packaging.utils import canonicalize_name

from vbisect.errors import InputError
from vbisect.formats import project, toml
from vbisect.formats.requirements import as_constraints, lines_of, one_need, requirements_in, without_options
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
    installs: dict[str, Needs]  # each way to install it, by the list that it adds; the plain one first
    subjects: frozenset[str]
    requires_python: str = ""
    elsewhere: dict[str, str] = field(default_factory=dict)  # packages that no edit here would hold, and what does

    @classmethod
    def read(cls, path: Path, subjects: Collection[str], *, to_edit: bool, content: bytes | None = None) -> PinFile:
        content = read_bytes(path, "--file") if content is None else content
        text = decode(shown(path), content)
        if path.suffix == ".lock" or path.name.startswith("pylock.") or (to_edit and _GENERATED.search(text.content)):
            named = re.findall(r"[\w./-]+\.in\b|pyproject\.toml", text.content[:2000])
            source = named[0] if named else "pyproject.toml" if path.suffix != ".txt" else path.with_suffix(".in").name
            hint = f"pin in the file that it is made from, probably {source}, and generate it again"
            raise InputError("it is generated or hashed, so an edit would not last", hint, text.name)
        if path.suffix.lower() != ".toml":
            needs = requirements_in(text, path.parent, (path.resolve(),))
            needs = as_constraints(needs) if "constraint" in path.name.lower() else needs
            return cls(path, content, {project.PLAIN: needs}, frozenset(subjects))
        document = toml.parse(text)
        others = project.elsewhere(document)
        if place := others.get(""):
            raise InputError("its dependencies are not in it", f"a pin belongs in {place}", text.name)
        installs = {
            place: Needs.join(one_need(e, path.parent, text.at(max(0, text.content.find(e)))) for e in entries)
            for place, entries in project.installs(document).items()
        }
        if not installs:
            raise InputError("it has no [project] dependencies or groups", "name a requirements file", text.name)
        installs.setdefault(project.DEV, installs.get(project.PLAIN, Needs()))  # made if a test tool needs a pin
        return cls(path, content, installs, frozenset(subjects), project.requires_python(document), others)

    def edited(self, pin: str, reason: str, homes: Sequence[str]) -> PinFile:
        return PinFile.read(self.path, self.subjects, to_edit=True, content=self.with_pins([pin], reason, homes))

    def with_pins(self, pins: Sequence[str], reason: str, homes: Sequence[str] | None = None) -> bytes:
        """Entries are narrowed, and one is added to each of `homes`; by default to the first list, if it has none."""
        bom = next((mark for mark in _BOMS if self.original.startswith(mark)), b"")
        encoding = _BOMS.get(bom) or json.detect_encoding(self.original)
        text = self.original[len(bom) :].decode(encoding, "surrogateescape")
        newline = "\r\n" if "\r\n" in text else "\n"
        comment = "  # vbisect: " + " ".join(reason.encode("ascii", "replace").decode().split()).rstrip("\\")
        for pin in pins:
            if self.path.suffix.lower() == ".toml":
                text = _pin_in_project(text, pin, comment, homes)
                text = re.sub(r"(?<!\r)\n", newline, text) if text.count("\r\n") > text.count("\n") / 2 else text
            else:
                text = _pin_in_requirements(text, pin, comment, newline, homes)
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


def _pin_in_requirements(text: str, pin: str, comment: str, newline: str, homes: Sequence[str] | None) -> str:
    placed = False
    for line in reversed(list(lines_of(text))):
        entry = text[line.start : line.end]
        if edited := _narrow(entry, pin):
            placed = True
            if edited != entry:
                text = text[: line.start] + edited + _commented(text[line.end :], comment)
    if not (homes or (homes is None and not placed)):
        return text
    if text.rstrip("\r\n").endswith("\\"):  # which would join the new line to the last
        text = text.rstrip("\r\n") + 2 * newline
    return (text if not text or text.endswith("\n") else text + newline) + pin + comment + newline


def _pin_in_project(text: str, pin: str, comment: str, homes: Sequence[str] | None) -> str:
    document = tomlkit.parse(text)
    entries: list[str] = []

    def placeholder(entry: str, quote: str) -> str:
        entries.append(json.dumps(entry) if quote != "'" or "'" in entry else f"'{entry}'")
        return _PLACEHOLDER.format(len(entries))

    placed = False
    lists = project.lists_in(document)
    for listed in lists.values():
        for position, entry in enumerate(listed):
            if isinstance(entry, str) and (edited := _narrow(str(entry), pin)):
                placed = True
                if edited != entry:
                    listed[position] = placeholder(edited, listed.item(position).as_string()[0])
    if homes is None:
        homes = [] if placed else [next(iter(lists))]
    for home in homes:
        if home not in lists:
            lists[home] = document.setdefault("dependency-groups", tomlkit.table()).setdefault("dev", tomlkit.array())
        lists[home].append(placeholder(pin.replace('"', "'"), '"'))
    # tomlkit cannot put a comment after an array's member, so that is done to its output.
    text = document.as_string()
    for number, entry in enumerate(entries, 1):
        head, _, tail = text.partition(f'"{_PLACEHOLDER.format(number)}"')
        text = head + entry + _commented(tail, comment, shares_line="," in head.rpartition("\n")[2])
    return text


def _commented(rest: str, comment: str, *, shares_line: bool = False) -> str:
    """Add the comment to the first line, in place of an earlier one of ours for the same entry."""
    line = re.split(r"[\r\n]", rest)[0]
    is_shared = shares_line or re.match(r"""[ \t]*,[ \t]*["']""", line)
    earlier = "" if is_shared and not line.endswith(comment) else r"(  # vbisect: [^\r\n]*)?"
    return re.sub(rf"{earlier}(?=\r?\n|\Z)", lambda _: comment, rest, count=1)

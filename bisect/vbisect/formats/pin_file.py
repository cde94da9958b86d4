"""Pins are written into a requirements file or a project's. Every byte that need not change stays as it is."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vbisect.errors import InputError
from vbisect.formats.editing import diff_of, edited_content, is_generated
from vbisect.formats.pin_comments import comment_for
from vbisect.formats.pin_edit import Edit
from vbisect.formats.pin_in_setuptools import lists_in_ini, lists_in_setup_py, pin_in_ini, pin_in_setup_py
from vbisect.formats.pin_text import pin_in_project, pin_in_requirements
from vbisect.formats.project import pyproject
from vbisect.formats.project.needs import needs_by_list, workspace_in
from vbisect.formats.requirements import Fetch, no_fetch, requirements_in
from vbisect.formats.text import decode, read_bytes, shown_path
from vbisect.model.matrix import Needs
from vbisect.model.specifiers import caps_among, clauses_of

_SETUPTOOLS_LISTS = {".py": lists_in_setup_py, ".cfg": lists_in_ini, ".ini": lists_in_ini}


@dataclass(frozen=True)
class PinFile:
    """This is a file that pins can be written into, with what it installs as it stands."""

    path: Path
    original: bytes  # its content
    installs: dict[str, Needs]  # each way to install it, by the list that this adds; the plain one first
    subjects: frozenset[str]  # the names of the packages under test
    requires_python: str = ""
    # For a package that no edit here would hold, what decides its version.
    decided_elsewhere: dict[str, str] = field(default_factory=dict)
    fetch: Fetch = field(default=no_fetch, compare=False)  # for the files that it includes by URL

    @classmethod
    def read(
        cls,
        path: Path,
        subjects: Collection[str],
        *,
        to_edit: bool,
        content: bytes | None = None,
        fetch: Fetch = no_fetch,
    ) -> PinFile:
        """Return the file at a path, or as it would be with this content.

        Raises InputError if it is a lock, has no lists of requirements, or is generated and `to_edit` is set.
        """
        if content is None:
            content = read_bytes(path, "--file")
        text = decode(shown_path(path), content)
        is_lock = path.suffix == ".lock" or path.name.startswith("pylock.")
        if is_lock or (to_edit and is_generated(text.content)):
            source = _probable_source(path, text.content)
            hint = f"pin in the file that it is made from, probably {source}, and generate it again"
            raise InputError("it is generated or hashed, so an edit would not last", hint, text.name)
        if path.suffix.lower() in _SETUPTOOLS_LISTS:
            lists = _SETUPTOOLS_LISTS[path.suffix.lower()](text.content)
            return cls(path, content, _installs_of(lists, text.name), frozenset(subjects), fetch=fetch)
        if path.suffix.lower() != ".toml":
            needs = requirements_in(text, path.parent, fetch=fetch, is_constraints="constraint" in path.name.lower())
            return cls(path, content, {pyproject.PLAIN: needs}, frozenset(subjects), fetch=fetch)

        document = workspace_in(text, path.parent).project.document
        decided_elsewhere = pyproject.decided_elsewhere(document)
        if place := decided_elsewhere.get(""):
            raise InputError("its dependencies are not in it", f"a pin belongs in {place}", text.name)
        installs = needs_by_list(text, path.parent)
        if not installs:
            raise InputError("it has no [project] dependencies or groups", "name a requirements file", text.name)
        installs.setdefault(pyproject.DEV, installs.get(pyproject.PLAIN, Needs()))  # made if a test tool needs a pin
        return cls(path, content, installs, frozenset(subjects), pyproject.requires_python(document), decided_elsewhere)

    def edited(self, pin: str, reason: str, homes: Sequence[str]) -> PinFile:
        """Return the file as it would be with one more pin. Nothing is written."""
        content = self.with_pins([pin], reason, homes)
        return PinFile.read(self.path, self.subjects, to_edit=True, content=content, fetch=self.fetch)

    def with_pins(self, pins: Sequence[str], reason: str, homes: Sequence[str] | None = None) -> bytes:
        """Return the file's content with the pins in it, each with the reason as a comment.

        Existing entries are narrowed, and a new one is added to each list in `homes`.
        By default one is added to the first list, and only if there was no entry to narrow.
        """
        return self._with_edits([Edit(pin, comment_for(reason)) for pin in pins], homes)

    def with_caps_replaced(self, old: str, new: str, reason: str) -> PinFile:
        """Return the file as it would be if each entry with the caps of one requirement had those of another."""
        comment = ""
        if reason:
            comment = comment_for(reason)
        content = self._with_edits([Edit(new, comment, tuple(caps_among(clauses_of(old))))], [])
        return PinFile.read(self.path, self.subjects, to_edit=True, content=content, fetch=self.fetch)

    def _with_edits(self, edits: Sequence[Edit], homes: Sequence[str] | None) -> bytes:
        """Return the file's content with the edits made."""

        def with_all(text: str, newline: str) -> str:
            """Return the text with the edits made."""
            for edit in edits:
                text = self._with_edit(text, edit, newline, homes)
            return text

        return edited_content(self.original, with_all)

    def _with_edit(self, text: str, edit: Edit, newline: str, homes: Sequence[str] | None) -> str:
        """Return the file's text with one pin worked in, in the way that its kind of file takes."""
        suffix = self.path.suffix.lower()
        if suffix == ".toml":
            return pin_in_project(self.name, text, edit, newline, homes)
        if suffix == ".py":
            return pin_in_setup_py(self.name, text, edit, newline, homes or ())
        if suffix in _SETUPTOOLS_LISTS:
            return pin_in_ini(text, edit, newline, homes or ())
        return pin_in_requirements(text, edit, newline, homes)

    @property
    def name(self) -> str:
        """Return its path as a report shows it: from the current folder if it is in there, and else its bare name."""
        shown = shown_path(self.path)
        if os.path.isabs(shown) or shown.startswith(".."):
            return self.path.name
        return Path(shown).as_posix()

    def diff(self, edited: bytes) -> str:
        """Return a unified diff from its content to the edited content."""
        return diff_of(shown_path(self.path), self.original, edited)


def _probable_source(path: Path, content: str) -> str:
    """Return the name of the file that a generated one is probably made from."""
    if named := re.search(r"[\w./-]+\.in\b|pyproject\.toml", content[:2000]):
        return named[0]
    if path.suffix == ".txt":
        return path.with_suffix(".in").name
    return "pyproject.toml"


def _installs_of(lists: dict[str, list[str]], name: str) -> dict[str, Needs]:
    """Return what installing each list takes, with the plain one first. Raises InputError if that is missing."""
    if pyproject.PLAIN not in lists:
        raise InputError("it has no plain list of dependencies", "name the file that has one", name)
    plain = lists[pyproject.PLAIN]
    installs = {}
    for place, requirements in {pyproject.PLAIN: [], **lists}.items():
        installs[place] = Needs(tuple(dict.fromkeys([*plain, *requirements])))
    return installs

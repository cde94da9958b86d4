"""Lock files and environments, as the versions that they fix."""

from __future__ import annotations

import dataclasses
import itertools
import json
import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.pylock import Package, Pylock, PylockSelectError, PylockValidationError
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name
from packaging.version import Version

from vbisect.errors import InputError
from vbisect.formats.requirements import requirements_in
from vbisect.formats.text import Text
from vbisect.index.config import local_path
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Choice, Needs
from vbisect.model.requirement import exact_version, parsed

_NO_DEPENDENCY = {"pip", "pkg-resources"}  # the second is a phantom of Ubuntu's `pip freeze`


_DEFAULTS = Choice(frozenset({"dev"}))


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    version: str = ""
    source: str = ""  # a URL or path, in place of a version on the index
    marker: str = ""
    needs: tuple[Entry, ...] = ()  # edges of the lock's graph: a name, a marker, and a version if it is not plain
    extras: tuple[str, ...] = ()  # of an edge
    optional: tuple[tuple[str, tuple[Entry, ...]], ...] = ()  # edges by extra, and by ":" and a group
    is_root: bool = True  # installed whether or not something needs it
    is_project: bool = False  # the user's own, which no index has


@dataclass(frozen=True)
class Lock:
    name: str
    entries: tuple[Entry, ...]
    python: str = ""
    requires_python: str = ""
    notes: tuple[str, ...] = ()
    pylock: Pylock | None = None  # which selects among the entries, one for each of its packages

    def select(self, python: Interpreter, choice: Choice = _DEFAULTS) -> tuple[dict[str, str], list[str]]:
        """The versions and sources that apply to a Python."""
        by_name: dict[str, list[Entry]] = {}
        for entry in self._candidates(python, choice):
            if _holds(entry.marker, python, None if choice.all_extras else choice.extras):
                by_name.setdefault(entry.name, []).append(entry)
        roots = [entry for entries in by_name.values() for entry in entries if entry.is_root]
        asked = {*choice.extras, *(f":{group}" for group in choice.groups)}
        frontier = [
            (entry, part)
            for entry in roots
            for part in ("", *dict(entry.optional))
            if not part or part in asked or (choice.all_extras and part[0] != ":") or not entry.is_project
        ]
        done: dict[tuple[Entry, str], None] = {}
        while frontier:
            if (node := frontier.pop()) not in done:
                done[node] = None
                edges = dict(node[0].optional).get(node[1], ()) if node[1] else node[0].needs
                for edge in (edge for edge in edges if _holds(edge.marker, python)):
                    targets = (each for each in by_name.get(edge.name, ()) if edge.version in ("", each.version))
                    frontier += itertools.product(targets, ("", *edge.extras))
        reached = dict.fromkeys(entry for entry, _ in done)
        versions: dict[str, str] = {}
        wanted = [entry for entry in reached if not entry.is_project and entry.name not in _NO_DEPENDENCY]
        for entry in wanted:
            if not entry.source and Version(versions.setdefault(entry.name, entry.version)) != Version(entry.version):
                message = f"it has two versions of `{entry.name}` for Python {python.short_version}"
                raise InputError(message, "keep one, or export the lock with one set of extras", self.name)
        return dict(sorted(versions.items())), sorted(entry.source for entry in wanted if entry.source)

    def _candidates(self, python: Interpreter, choice: Choice) -> Sequence[Entry]:
        if not self.pylock:
            return self.entries
        tags = [Tag(*tag.split("-")) for tag in python.tag_ranks]
        groups = {*(self.pylock.default_groups or ()), *choice.groups.intersection(self.pylock.dependency_groups or ())}
        extras = set(self.pylock.extras or ()) if choice.all_extras else choice.extras
        try:
            selected = self.pylock.select(
                environment=cast(Any, python.markers), tags=tags, extras=extras, dependency_groups=groups
            )
            chosen = [package for package, _ in selected]
        except PylockSelectError as error:
            raise InputError(str(error), "try the Python that it was made for, with --python", self.name) from None
        return [entry for entry, package in zip(self.entries, self.pylock.packages) if package in chosen]


def read_lock(text: Text, base: Path) -> Lock:
    if re.search(r"(?m)^[ \t]*\[\[ *packages? *\]\]", text.content) or text.name.lower().endswith((".toml", ".lock")):
        try:
            lock = _from_toml(text, base)
        except (KeyError, TypeError, AttributeError, ValueError, RecursionError, PylockValidationError) as error:
            line = re.search(r"at line (\d+)", str(error))
            message = f"this is not a uv.lock, pylock.toml or poetry.lock: {type(error).__name__}: {error}"
            hint = "make it again with its tool, or export it as requirements; a pyproject.toml goes with -r"
            raise InputError(message[:300], hint, text.name + (f":{line[1]}" if line else "")) from None
    else:
        lock = _from_freeze(text, base)
    if not lock.entries:
        raise InputError("it lists no packages", "make it with `pip freeze` or your lock tool", text.name)
    own = [entry.name for entry in lock.entries if entry.is_project]
    notes = [f"{', '.join(own)} is local, and is installed only if --editable names it"] if own else []
    return dataclasses.replace(lock, notes=(*lock.notes, *notes))


def read_environment(folder: Path) -> Lock:
    """Only its metadata is read: nothing in it runs."""
    sites = [*folder.glob("lib/python*/site-packages"), *folder.glob("Lib/site-packages")]
    if not sites:
        raise InputError("it is a folder, but no environment", "name the folder that has pyvenv.cfg in it", str(folder))
    entries, notes = [], []
    for info in sorted(
        path for site in sites[:1] for path in site.iterdir() if path.suffix in (".dist-info", ".egg-info")
    ):
        name, _, version = info.stem.partition("-")
        origin = info / "direct_url.json"
        direct = json.loads(origin.read_bytes()) if origin.is_file() else {}
        commit = direct.get("vcs_info", {}).get("commit_id")
        if not version or direct.get("dir_info", {}).get("editable"):
            notes.append(f"{name} is local, and is installed only if --editable names it")
        else:
            entries.append(_entry(name, version.partition("-")[0], f"git+{direct['url']}@{commit}" if commit else ""))
    settings = (folder / "pyvenv.cfg").read_text(errors="replace") if (folder / "pyvenv.cfg").is_file() else ""
    python = re.search(r"(?m)^version\w* *= *(\d+\.\d+(?:\.\d+)?)", settings) or re.search(
        r"python(\d\.\d+)", sites[0].parent.name
    )
    return Lock(str(folder), tuple(entries), python[1] if python else "", notes=tuple(notes))


def _from_freeze(text: Text, base: Path) -> Lock:
    # An editable install is the user's own project, at a path that may be of another machine.
    editable = re.compile(r"(?m)^[ \t]*(?:-e|--editable)[ \t=].*")
    needs: Needs = requirements_in(Text(text.name, editable.sub("", text.content)), base)
    notes = [f"`{line.strip()}` is installed only if --editable names it" for line in editable.findall(text.content)]
    entries = []
    for requirement in map(parsed, needs.requirements):
        version = exact_version(requirement)
        if not version or not re.match(r"v?\d", version):
            hint = "give `pip freeze` output or a lock file; loose requirements go with `-r FILE --good DATE`"
            raise InputError(f"`{requirement}` is not pinned", hint, needs.places[requirement.name])
        entries.append(_entry(requirement.name, version, marker=str(requirement.marker or "")))
    for source in needs.sources:
        if (path := local_path(source)) and not path.exists():
            hint = "conda leaves such paths; use `pip list --format=freeze`, or name the environment's folder"
            raise InputError(f"there is nothing at {source}", hint, text.name)
        entries.append(Entry(source, source=source))
    python = re.search(r"(?m)^#.*(?:with Python|--python(?:-version)?[= ]) ?(\d\.\d+)", text.content)
    return Lock(text.name, tuple(entries), python[1] if python else "", notes=tuple(notes))


def _from_toml(text: Text, base: Path) -> Lock:
    document = tomllib.loads(text.content)
    if "lock-version" in document:
        pylock = Pylock.from_dict(document)
        listed = tuple(_pylock_entry(package, base) for package in pylock.packages)
        return Lock(text.name, listed, requires_python=str(pylock.requires_python or ""), pylock=pylock)
    if "metadata" in document:
        entries = list(_poetry_entries(document["package"]))
    else:
        entries = [_uv_entry(package, base) for package in document["package"]]
        if not any(entry.is_root for entry in entries):  # a script's lock, or a project with no [project] table
            has_members = any(entry.is_project for entry in entries)
            entries = [dataclasses.replace(entry, is_root=entry.is_project or not has_members) for entry in entries]
    for entry in entries:
        for each in (entry, *entry.needs):
            if each.marker:
                Marker(each.marker)
    pythons = document.get("requires-python") or re.sub(
        r"^\^", ">=", document.get("metadata", {}).get("python-versions", "")
    )
    return Lock(text.name, tuple(entries), requires_python=_specifier(pythons))


def _pylock_entry(package: Package, base: Path) -> Entry:
    vcs, archive, source = package.vcs, package.archive, ""
    if vcs:
        source = f"git+{vcs.url}@{vcs.commit_id}"
    elif archive:
        source = archive.url or _path({"path": archive.path}, base)
    return _entry(package.name, str(package.version or ""), source, is_project=bool(package.directory))


def _uv_entry(package: Any, base: Path) -> Entry:
    origin = package["source"]
    is_project = bool(origin.keys() & {"editable", "virtual", "directory"})
    git = re.fullmatch(r"([^?#]+)(?:\?[^#]*)?#(\w+)", origin.get("git", ""))
    source = f"git+{git[1]}@{git[2]}" if git else origin.get("url") or _path(origin, base)

    def edges(listed: Any) -> tuple[Entry, ...]:
        return tuple(
            Entry(
                canonicalize_name(e["name"]),
                e.get("version", ""),
                marker=e.get("marker", ""),
                extras=tuple(e.get("extra", ())),
            )
            for e in listed
        )

    parts = package.get("optional-dependencies", {}) | {
        f":{name}": v for name, v in package.get("dev-dependencies", {}).items()
    }
    graph = {
        "needs": edges(package.get("dependencies", [])),
        "optional": tuple((k, edges(v)) for k, v in parts.items()),
    }
    is_top = is_project and "." in origin.values()  # other members of a workspace come only if it needs them
    return _entry(package["name"], package.get("version", ""), source, is_root=is_top, is_project=is_project, **graph)


def _poetry_entries(packages: Any) -> Iterator[Entry]:
    def edges(package: Any) -> tuple[Entry, ...]:
        return tuple(
            Entry(canonicalize_name(name), marker=option.get("markers", "") if isinstance(option, dict) else "")
            for name, wanted in package.get("dependencies", {}).items()
            for option in (wanted if isinstance(wanted, list) else [wanted])
        )

    # Before Poetry 2, a package's marker stands only on the edges that lead to it.
    needed = {edge.name for package in packages for edge in edges(package)}
    for package in packages:
        origin, markers = package.get("source", {}), package.get("markers", "")
        if isinstance(markers, dict):  # by group; a group that is left out has none
            is_conditional = markers.keys() >= set(package.get("groups", ()))
            markers = " or ".join(f"({marker})" for marker in markers.values()) if is_conditional else ""
        sources = {"git": f"git+{origin.get('url')}@{origin.get('resolved_reference')}", "url": origin.get("url", "")}
        name, kind = package["name"], origin.get("type", "")
        is_root = "groups" in package or canonicalize_name(name) not in needed
        facts = {"needs": edges(package), "is_root": is_root, "is_project": kind in ("directory", "file")}
        yield _entry(name, package["version"], sources.get(kind, ""), marker=markers, **facts)


def _entry(name: str, version: str, source: str = "", **rest: Any) -> Entry:
    is_plain = not source and not rest.get("is_project")
    return Entry(canonicalize_name(name, validate=True), str(Version(version)) if is_plain else version, source, **rest)


def _path(table: Any, base: Path) -> str:
    return str((base / table["path"]).resolve()) if "path" in table else ""


def _specifier(text: str) -> str:
    try:
        return str(SpecifierSet(text))
    except ValueError:
        return ""


def _holds(marker: str, python: Interpreter, chosen: Collection[str] | None = None) -> bool:
    """By default, every extra that a marker asks for counts as chosen."""
    extras = ["", *(re.findall(r"""extra == ["']([^"']+)""", marker) if chosen is None else chosen)]
    try:
        return not marker or any(Marker(marker).evaluate({**python.markers, "extra": extra}) for extra in extras)
    except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
        return False

"""A pyproject.toml has several lists of requirements, and installing one of them may take in others.

The place of a list is its dotted path, such as `dependency-groups.dev`.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

PLAIN = "project.dependencies"
DEV = "dependency-groups.dev"
# These are places once they are normalized like names. A group's or an extra's name follows the first two.
GROUP = "dependency-groups-"
EXTRA = "project-optional-dependencies-"
OLD_DEV = "tool-uv-dev-dependencies"

# The name and the extras that a requirement starts with, as in `lib[socks,test]`.
_NAME_AND_EXTRAS = re.compile(r"\s*(?P<name>[\w.-]+)\s*(?:\[(?P<extras>.*?)\])?")


class ListEntry(NamedTuple):
    """This is a requirement, with the extra or the group that it is installed for."""

    text: str
    extra: str
    group: str


def lists_in(document: Any) -> dict[str, Any]:
    """Return the lists of requirements by their place, the plain dependencies first."""
    values = {
        PLAIN: _at(document, "project", "dependencies"),
        "tool.uv.dev-dependencies": _at(document, "tool", "uv", "dev-dependencies"),
    }
    for table_place in ("project.optional-dependencies", "dependency-groups"):
        table = _at(document, *table_place.split("."))
        if isinstance(table, dict):
            for name, value in table.items():
                values[f"{table_place}.{name}"] = value
    return {place: value for place, value in values.items() if isinstance(value, list)}


def installs(document: Any) -> dict[str, list[str]]:
    """Return, by place, all that installing a list takes: the plain dependencies, itself, and what it includes."""
    by_place = {}
    for place in lists_in(document):
        texts = [entry.text for entry in entries_of(document, [place])]
        by_place[place] = list(dict.fromkeys(texts))
    return by_place


def entries_of(document: Any, places: Iterable[str]) -> list[ListEntry]:
    """Return the plain dependencies and all that these lists install, with included groups and extras expanded."""
    lists: dict[str, Any] = {canonicalize_name(place): listed for place, listed in lists_in(document).items()}
    project_name = canonicalize_name(str(_at(document, "project", "name")))

    def expand(place: str, group: str, visited: set[str]) -> Iterator[ListEntry]:
        """Yield one list's entries. Those of an included group count as the including group's."""
        place = canonicalize_name(place)
        if place in visited:
            return
        visited.add(place)
        extra = ""
        if place.startswith(EXTRA):
            extra = place.removeprefix(EXTRA)
        for entry in lists.get(place, ()):
            if isinstance(entry, dict):
                yield from expand(f"{GROUP}{entry.get('include-group')}", group, visited)
            elif isinstance(entry, str):
                start = _NAME_AND_EXTRAS.match(entry)
                if start and canonicalize_name(start["name"]) == project_name:  # it includes its own extras
                    for included in (start["extras"] or "").split(","):
                        yield from expand(EXTRA + included.strip(), "", visited)
                else:
                    yield ListEntry(entry, extra, group)

    entries: list[ListEntry] = []
    for place in [PLAIN, *places]:
        entries += expand(place, _group_at(place), set())
    return list(dict.fromkeys(entries))


def _group_at(place: str) -> str:
    """Return the name of the dependency group at a place, or "" if the list there is no group."""
    place = canonicalize_name(place)
    if place.startswith(GROUP):
        return place.removeprefix(GROUP)
    if place == OLD_DEV:
        return "dev"
    return ""


def decided_elsewhere(document: Any) -> dict[str, str]:
    """Return where a package's version is decided, for each for which that is outside the lists.

    The name "" stands for all of the plain dependencies.
    """
    deciders: dict[str, str] = {}
    overrides = _at(document, "tool", "uv", "override-dependencies")
    if isinstance(overrides, list):
        for override in overrides:
            if name := re.match(r"[\w.-]*", str(override).strip()):
                deciders[canonicalize_name(name[0])] = "[tool.uv] override-dependencies"
    sources = _at(document, "tool", "uv", "sources")
    if isinstance(sources, dict):
        for package, source in sources.items():
            if _is_outside_indexes(source):
                deciders[canonicalize_name(package)] = "[tool.uv.sources]"
    if PLAIN not in lists_in(document) and is_dynamic(document, "dependencies"):
        deciders[""] = _dynamic_dependency_files(document)
    return deciders


def is_dynamic(document: Any, key: str) -> bool:
    """Return whether `[project]` leaves the value of a key to the build."""
    return key in (_at(document, "project", "dynamic") or ())


def _is_outside_indexes(source: Any) -> bool:
    """Return whether an entry of `[tool.uv.sources]`, a table or a list of them, leads anywhere but to an index."""
    if not isinstance(source, list):
        source = [source]
    return any(isinstance(table, dict) and "index" not in table for table in source)


def _dynamic_dependency_files(document: Any) -> str:
    """Return the files that the build takes the dependencies from, in words for a message."""
    files = _at(document, "tool", "setuptools", "dynamic", "dependencies", "file")
    if isinstance(files, str):
        return files
    if files:
        return ", ".join(files)
    return "the file that the build reads"


def default_groups(document: Any) -> list[str] | None:
    """Return the groups that uv installs unasked, or None if that is all of them."""
    groups = _at(document, "tool", "uv", "default-groups")
    if groups == "all":
        return None
    if isinstance(groups, list):
        return [str(group) for group in groups]
    return ["dev"]


def is_packaged(document: Any) -> bool:
    """Return whether uv builds and installs the project itself, rather than its dependencies alone."""
    stated = _at(document, "tool", "uv", "package")
    if isinstance(stated, bool):
        return stated
    if _at(document, "tool", "poetry", "package-mode") is False:
        return False
    return "build-system" in document


def requires_python(document: Any) -> str:
    """Return the range of Pythons that the project allows, or "" if it states none."""
    return str(_at(document, "project", "requires-python") or "")


def _at(document: Any, *keys: str) -> Any:
    """Return the value under a path of keys, or None if there is none."""
    value = document
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value

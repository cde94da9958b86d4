"""The lists of requirements in a pyproject.toml, and what installing each of them takes."""

import re
from collections.abc import Iterator
from typing import Any

from packaging.utils import canonicalize_name

PLAIN, DEV = "project.dependencies", "dependency-groups.dev"


def lists_in(document: Any) -> dict[str, Any]:
    """By their place, the plain dependencies first."""
    found = {
        PLAIN: _at(document, "project", "dependencies"),
        "tool.uv.dev-dependencies": _at(document, "tool", "uv", "dev-dependencies"),
    }
    for keys in (("project", "optional-dependencies"), ("dependency-groups",)):
        table = _at(document, *keys)
        found |= {
            ".".join([*keys, name]): listed for name, listed in (table.items() if isinstance(table, dict) else ())
        }
    return {place: listed for place, listed in found.items() if isinstance(listed, list)}


def installs(document: Any) -> dict[str, list[str]]:
    """Each list with the plain dependencies, and the groups and the project's own extras that it includes."""
    lists = {canonicalize_name(place): listed for place, listed in lists_in(document).items()}
    own = canonicalize_name(str(_at(document, "project", "name")))

    def entries(place: str, done: set[str]) -> Iterator[str]:
        if (place := canonicalize_name(place)) in done:
            return
        done.add(place)
        for entry in lists.get(place, ()):
            named = re.match(r"\s*([\w.-]+)\s*(?:\[(.*?)\])?", entry) if isinstance(entry, str) else None
            if isinstance(entry, dict):
                yield from entries(f"dependency-groups.{entry.get('include-group')}", done)
            elif named and canonicalize_name(named[1]) == own:
                for extra in (named[2] or "").split(","):
                    yield from entries(f"project.optional-dependencies.{extra.strip()}", done)
            elif isinstance(entry, str):
                yield entry

    return {
        place: list(dict.fromkeys([*entries(PLAIN, set()), *entries(place, set())])) for place in lists_in(document)
    }


def elsewhere(document: Any) -> dict[str, str]:
    """Where a package's version is decided, if not in those lists. "" stands for all of the plain dependencies."""
    overrides, sources = _at(document, "tool", "uv", "override-dependencies"), _at(document, "tool", "uv", "sources")
    names = (re.match(r"[\w.-]*", str(entry).strip()) for entry in (overrides if isinstance(overrides, list) else ()))
    found: dict[str, str] = {canonicalize_name(name[0]): "[tool.uv] override-dependencies" for name in names if name}
    for name, source in sources.items() if isinstance(sources, dict) else ():
        if isinstance(source, dict) and "index" not in source:
            found[canonicalize_name(name)] = "[tool.uv.sources]"
    if PLAIN not in lists_in(document):
        if _at(document, "tool", "poetry", "dependencies"):
            found[""] = "[tool.poetry.dependencies]"
        elif "dependencies" in (_at(document, "project", "dynamic") or ()):
            files = _at(document, "tool", "setuptools", "dynamic", "dependencies", "file")
            found[""] = ", ".join([files] if isinstance(files, str) else files or ["the file that the build reads"])
    return found


def default_groups(document: Any) -> list[str] | None:
    """None stands for all."""
    groups = _at(document, "tool", "uv", "default-groups")
    return None if groups == "all" else list(map(str, groups)) if isinstance(groups, list) else ["dev"]


def is_packaged(document: Any) -> bool:
    """Otherwise uv installs its dependencies alone."""
    stated = _at(document, "tool", "uv", "package")
    return stated if isinstance(stated, bool) else "build-system" in document


def requires_python(document: Any) -> str:
    return str(_at(document, "project", "requires-python") or "")


def _at(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document

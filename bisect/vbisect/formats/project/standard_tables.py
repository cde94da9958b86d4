"""Poetry's, PDM's and Rye's own lists of dependencies, as `[project]` and `[dependency-groups]` would have them."""

import re
from typing import Any

from packaging.utils import canonicalize_name

from vbisect.errors import InputError
from vbisect.formats.project.workspace import Pyproject

POETRY_MAIN = ("tool", "poetry", "dependencies")
# The names that projects give to a list of test dependencies.
TEST_NAME = re.compile(r"(unit-?|py)?(tests?|testing)")
_OWN_SOURCES = ("path", "file", "git", "url")


def with_standard_tables(project: Pyproject) -> Pyproject:
    """Return the project with its tools' lists added to the standard tables. A standard list wins over a tool's."""
    document = dict(project.document)
    groups = _groups_of_tools(project)
    if groups:
        document["dependency-groups"] = groups | project.table("dependency-groups")

    about = dict(project.table("project"))
    main = project.table(*POETRY_MAIN)
    if main and "dependencies" not in about:
        about["dependencies"] = poetry_requirements(_without_optional(main), project.where)
        about.setdefault("optional-dependencies", _poetry_extras(project))
    if "python" in main:
        about.setdefault("requires-python", _python_range(str(main["python"]), project.where))
    if about:
        document["project"] = about
    return Pyproject(project.file, document)


def poetry_groups(project: Pyproject) -> dict[str, tuple[str, ...]]:
    """Return the keys of each table that holds one of Poetry's groups, by the group's name."""
    tables: dict[str, tuple[str, ...]] = {}
    if project.table("tool", "poetry", "dev-dependencies"):
        tables["dev"] = ("tool", "poetry", "dev-dependencies")
    for name in project.table("tool", "poetry", "group"):
        keys = ("tool", "poetry", "group", name, "dependencies")
        if project.table(*keys):
            tables[name] = keys
    return tables


def poetry_requirements(table: dict[str, Any], where: str) -> list[str]:
    """Return a table of Poetry's as requirements. One with a source of its own is just named: its source follows."""
    from poetry.core.factory import Factory

    requirements = []
    for name, value in table.items():
        if name.lower() == "python":
            continue
        entries = value
        if not isinstance(value, list):
            entries = [value]
        for entry in entries:
            try:
                requirements.append(Factory.create_dependency(name, _from_an_index(entry)).to_pep_508())
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                message = f"Poetry's entry for `{name}` cannot be read: {error}"
                raise InputError(message, "`poetry check` says more", where) from None
    return requirements


def _from_an_index(entry: Any) -> Any:
    """Return one of Poetry's entries without its path, repository or URL."""
    if not isinstance(entry, dict) or not any(key in entry for key in _OWN_SOURCES):
        return entry
    kept = {key: value for key, value in entry.items() if key in ("extras", "markers", "python", "platform")}
    return kept | {"version": "*"}


def _groups_of_tools(project: Pyproject) -> dict[str, list[Any]]:
    """Return the requirements of each group that one of the tools defines, by its name."""
    groups: dict[str, list[Any]] = {}
    if listed := project.table("tool", "rye").get("dev-dependencies"):
        groups["dev"] = listed
    for name, listed in project.table("tool", "pdm", "dev-dependencies").items():
        groups[name] = [text for text in listed if not str(text).startswith("-e")]
    old_dev = project.table("tool", "poetry", "dev-dependencies")
    for name, keys in poetry_groups(project).items():
        table = project.table(*keys)
        if name == "dev":  # both spellings may be there
            table = old_dev | table
        groups[name] = poetry_requirements(table, project.where)
    return groups


def _without_optional(table: dict[str, Any]) -> dict[str, Any]:
    """Return the entries of Poetry's main table that are installed with no extra."""
    required = {}
    for name, value in table.items():
        if isinstance(value, list):
            required[name] = [entry for entry in value if not _is_optional(entry)]
        elif not _is_optional(value):
            required[name] = value
    return required


def _is_optional(entry: Any) -> bool:
    """Return whether one of Poetry's entries is installed only for an extra."""
    return isinstance(entry, dict) and bool(entry.get("optional"))


def _poetry_extras(project: Pyproject) -> dict[str, list[str]]:
    """Return the requirements of each of Poetry's extras, by its name."""
    main = project.table(*POETRY_MAIN)
    extras = {}
    for extra, names in project.table("tool", "poetry", "extras").items():
        wanted = {canonicalize_name(str(name)) for name in names}
        table = {name: value for name, value in main.items() if canonicalize_name(name) in wanted}
        extras[extra] = poetry_requirements(table, project.where)
    return extras


def _python_range(constraint: str, where: str) -> str:
    """Return a range of Pythons in Poetry's notation as a standard one."""
    from poetry.core.constraints.version import parse_constraint
    from poetry.core.version.helpers import format_python_constraint

    try:
        allowed = parse_constraint(constraint)
    except ValueError:
        raise InputError(f"`{constraint}` is no range of Pythons", "`poetry check` says more", where) from None
    if allowed.is_any():
        return ""
    return format_python_constraint(allowed)

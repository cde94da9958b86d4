"""This works out what uv would install for the project in the user's folder."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.errors import InputError
from vbisect.formats.project import pyproject
from vbisect.formats.project.index_lines import poetry_index_lines
from vbisect.formats.project.needs import needs_of, workspace_in
from vbisect.formats.project.pyproject import EXTRA, GROUP, OLD_DEV
from vbisect.formats.project.source_table import source_table
from vbisect.formats.project.sourced_needs import reserved_in
from vbisect.formats.project.standard_tables import TEST_NAME, poetry_groups
from vbisect.formats.project.uv_limits import limits_of
from vbisect.formats.project.workspace import Pyproject, Workspace, read_pyproject, workspace_of
from vbisect.formats.text import Text, did_you_mean, read_text
from vbisect.index.settings import nearest_project
from vbisect.model.matrix import VIRTUAL, Choice, Needs
from vbisect.model.rules import Rules


@dataclass(frozen=True)
class Project:
    """A project is what its pyproject.toml asks for, with the user's choice of its groups and extras."""

    needs: Needs  # all that is to be installed, but for its default groups
    direct: tuple[str, ...]  # its dependencies, with those of the chosen extras, as far as they are written there
    requires_python: str  # the range of Pythons that it allows
    choice: Choice  # the chosen groups and extras
    default_groups: frozenset[str]  # those that its own tool installs unasked
    groups: dict[str, list[str]]  # what installing each takes, by its name
    extras: dict[str, list[str]]  # likewise
    itself: tuple[str, ...]  # the source of the project alone, if it is built
    limits: Needs  # its constraints and overrides alone
    workspace: Workspace
    text: Text  # of its pyproject.toml

    def needs_of_lists(self, groups: Iterable[str], extras: Iterable[str]) -> Needs:
        """Return what its plain dependencies and these groups and extras install, without the project itself."""
        return needs_of(self.workspace, self.text, _places_of(groups, extras))


def read_project(folder: Path, choice: Choice) -> Project | None:
    """Return the project in a folder, or None if there is none. Raises InputError for an unknown group or extra."""
    file = folder / "pyproject.toml"
    has_setup = (folder / "setup.py").is_file()
    text = Text(file.name, "")
    if file.is_file():
        text = read_text(file)
    workspace = workspace_in(text, folder)
    document = workspace.project.document
    lists: dict[str, list[str]] = {}
    for place, requirements in pyproject.installs(document).items():
        lists[canonicalize_name(place)] = requirements
    has_tables = "project" in document or "build-system" in document or "workspace" in workspace.project.uv
    if not (lists or has_setup or has_tables):
        return None

    groups = _lists_starting(GROUP, lists)
    if OLD_DEV in lists:
        groups["dev"] = groups.get("dev", []) + lists[OLD_DEV]
    extras = _lists_starting(EXTRA, lists)
    _check_known("group", choice.groups, list(groups))
    # Otherwise only its build knows the extras.
    if "project" in document and not pyproject.is_dynamic(document, "optional-dependencies"):
        _check_known("extra", choice.extras, list(extras))
    if choice.all_extras:
        choice = choice._replace(extras=choice.extras.union(extras))

    direct = [entry.text for entry in pyproject.entries_of(document, _places_of((), choice.extras))]
    itself: tuple[str, ...] = ()
    if has_setup or pyproject.is_packaged(document):
        itself = (_source_with_extras(folder, choice.extras),)
    parts = [
        Needs(index_lines=poetry_index_lines(workspace.project)),
        needs_of(workspace, text, _places_of(choice.groups, choice.extras)),
        Needs(sources=itself + _members(workspace)),
    ]
    return Project(
        needs=Needs.join(parts),
        direct=tuple(dict.fromkeys(direct)),
        requires_python=pyproject.requires_python(document),
        choice=choice,
        default_groups=_default_groups(workspace.project, groups),
        groups=groups,
        extras=extras,
        itself=itself,
        limits=limits_of(workspace.root),
        workspace=workspace,
        text=text,
    )


def reserved_here() -> Rules:
    """Return the names that the project around the current folder keeps for its members and sources."""
    file = nearest_project()
    if file is None:
        return Rules()
    try:
        nearest = read_pyproject(file.parent)
    except InputError:  # uv only warns of a file that it need not install
        return Rules()
    return reserved_in(workspace_of(nearest))


def _lists_starting(prefix: str, lists: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return the lists whose normalized place starts with the prefix, by the rest of it."""
    return {place.removeprefix(prefix): listed for place, listed in lists.items() if place.startswith(prefix)}


def _places_of(groups: Iterable[str], extras: Iterable[str]) -> list[str]:
    """Return the places of these extras and groups. `dev` also stands for uv's older list."""
    places = [EXTRA + name for name in sorted(extras)]
    for name in sorted(groups):
        places.append(GROUP + name)
        if name == "dev":
            places.append(OLD_DEV)
    return places


def _default_groups(project: Pyproject, groups: Collection[str]) -> frozenset[str]:
    """Return the groups that uv installs unasked, and those for tests that Poetry does."""
    defaults = pyproject.default_groups(project.document)
    if defaults is None:
        defaults = list(groups)
    for name in poetry_groups(project):
        if TEST_NAME.fullmatch(name) and not project.table("tool", "poetry", "group", name).get("optional"):
            defaults.append(name)
    return frozenset(map(canonicalize_name, defaults))


def _check_known(kind: str, asked: frozenset[str], known: list[str]) -> None:
    """Raise InputError if a "group" or an "extra" is asked for that the project does not have."""
    for name in asked - set(known):
        hint = did_you_mean(name, known) or f"it has {', '.join(known) or 'none'}"
        raise InputError(f"the project has no {kind} `{name}`", hint, f"--{kind}")


def _source_with_extras(folder: Path, extras: frozenset[str]) -> str:
    """Return the folder's real path, followed by the extras if there are any."""
    source = str(folder.resolve())
    if extras:
        source += f"[{','.join(sorted(extras))}]"
    return source


def _members(workspace: Workspace) -> tuple[str, ...]:
    """Return the members' sources if this is a root with no `[project]`, where uv installs them all."""
    if workspace.project.file != workspace.root.file or "project" in workspace.root.document:
        return ()
    required = set(source_table(workspace))
    for member in workspace.members.values():
        required.update(map(canonicalize_name, member.table("tool", "uv", "sources")))
    sources = []
    for name, member in workspace.members.items():
        # One that another member depends on is built even with no [build-system].
        if pyproject.is_packaged(member.document) or (name in required and "package" not in member.uv):
            sources.append(str(member.folder))
        else:
            sources.append(VIRTUAL + str(member.folder))
    return tuple(sources)

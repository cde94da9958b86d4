"""This works out what the lists of a pyproject.toml install, with its sources, constraints and overrides applied."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from vbisect.errors import InputError
from vbisect.formats import toml
from vbisect.formats.project import pyproject
from vbisect.formats.project.index_lines import uv_index_lines
from vbisect.formats.project.source_table import source_table
from vbisect.formats.project.sourced_needs import Listed, reserved_in, shown_location, sourced_needs
from vbisect.formats.project.standard_tables import with_standard_tables
from vbisect.formats.project.uv_limits import limited, limits_of
from vbisect.formats.project.workspace import Pyproject, Workspace, workspace_of
from vbisect.formats.text import Text
from vbisect.index.settings import nearest_project, workspace_root
from vbisect.model.markers import NEVER, marked
from vbisect.model.matrix import Needs
from vbisect.model.rules import Reserved, Rules


def project_needs(text: Text, base: Path) -> Needs:
    """Return the `dependencies` of a pyproject.toml that is given in place of a requirements file."""
    workspace = workspace_in(text, base)
    about: Any = workspace.project.table("project")
    listed = about.get("dependencies")
    if not isinstance(listed, list) or not all(isinstance(entry, str) for entry in listed):
        raise InputError("it has no list of [project] dependencies", "name a requirements file instead", text.name)
    needs = needs_of(workspace, text, [pyproject.PLAIN])
    return replace(needs, requires_python=str(about.get("requires-python", "")))


def needs_by_list(text: Text, base: Path) -> dict[str, Needs]:
    """Returns, for each list of a pyproject.toml, what installing it takes."""
    workspace = workspace_in(text, base)
    places = pyproject.lists_in(workspace.project.document)
    itself = Needs()
    if workspace.project.name:  # a plugin may need the project, whose dependencies each list has already
        itself = Needs(rules=Rules(overrides=(marked(workspace.project.name, NEVER),)))
    return {place: Needs.join([needs_of(workspace, text, [place]), itself]) for place in places}


def workspace_in(text: Text, base: Path) -> Workspace:
    """Return the workspace of the pyproject.toml in `base`, which has this text."""
    return workspace_of(with_standard_tables(Pyproject(base.resolve() / "pyproject.toml", toml.parse(text))))


def needs_of(workspace: Workspace, text: Text, places: Iterable[str]) -> Needs:
    """Return what the plain dependencies and these lists install, without the project itself."""
    entries = []
    for entry, extra, group in pyproject.entries_of(workspace.project.document, places):
        offset = max(0, text.content.find(entry))
        entries.append(Listed(entry, text.at(offset), extra, group))
    table = source_table(workspace)
    rules = reserved_in(workspace)
    if workspace.project.name:
        folder = shown_location(str(workspace.project.folder))
        itself = Reserved(workspace.project.name, text.name, "is this project", folder)
        rules = Rules.join([Rules(reserved=(itself,)), rules])
    settings = Needs(rules=rules, index_lines=(("project", str(workspace.project.file)),))
    here = nearest_project()
    if here is None or workspace_root(here.resolve()) != workspace.root.file:  # else they are read as uv's settings
        settings = replace(settings, index_lines=uv_index_lines(workspace.root) + settings.index_lines)
    needs = Needs.join([settings, sourced_needs(entries, table, workspace.project.folder)])
    return limited(needs, limits_of(workspace.root))

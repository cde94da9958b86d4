"""A git revision as a side: the requirements and ranges as they were then, as of its day, with today's code."""

import contextlib
import filecmp
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from vbisect.blame.sides import Revision, resolve_side
from vbisect.errors import InputError
from vbisect.execution.packages import Packages
from vbisect.formats.project.install import read_project
from vbisect.formats.requirements import read_requirements
from vbisect.model.environment import Environment, Hole, Wheel
from vbisect.model.matrix import Choice, Needs
from vbisect.model.request import Request
from vbisect.planning.sources import Sources

# What a build takes a project's dependencies from, beside its requirements files.
_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def side_at_revision(
    packages: Packages,
    sources: Sources,
    request: Request,
    revision: Revision,
    files: Sequence[str],
    choice: Choice,
    label: str,
) -> Environment:
    """Return what the work tree's `request` resolves to at a revision. `files` are the requirements files in it."""
    own_wheels = [wheel for wheel in request.wheels if Path(wheel.origin) == Path() and not wheel.is_virtual]
    with sources.tree_at(revision.name) as tree:
        now = _needs_in(Path(), files, choice)
        then = _needs_in(tree, files, choice)
        request = replace(
            request,
            requirements=_as_then(request.requirements, now.requirements, then.requirements),
            constraints=_as_then(request.constraints, now.constraints, then.constraints),
        )
        if own_wheels and _builds_differently(tree):
            request = _with_wheel_of(tree, own_wheels[0], request, sources)
    then_resolved = resolve_side(packages, request.as_of(max(revision.day, request.python.released)), label)

    # Only what the old wheel required counts. The code is the same on both sides.
    for wheel in own_wheels:
        then_resolved = then_resolved.with_wheel(wheel)
    return then_resolved


def _needs_in(folder: Path, files: Sequence[str], choice: Choice) -> Needs:
    """Return what the project's lists and these requirements files ask for in a tree, as far as it has them."""
    parts = []
    if project := read_project(folder, Choice()):
        groups = choice.groups.intersection(project.groups)
        parts.append(project.needs_of_lists(groups, choice.extras.intersection(project.extras)))
    for name in files:
        with contextlib.suppress(InputError):
            parts.append(read_requirements(name, base=folder))
    return Needs.join(parts)


def _as_then(texts: Sequence[str], now: Sequence[str], then: Sequence[str]) -> tuple[str, ...]:
    """Return the texts with the changes from `then` to `now` undone."""
    added = set(now).difference(then)
    removed = [text for text in then if text not in now]
    return (*(text for text in texts if text not in added), *removed)


def _builds_differently(tree: Path) -> bool:
    """Return whether a tree differs from the work tree in a file that a build may read its dependencies from."""
    names = {*_BUILD_FILES, *(file.name for folder in (tree, Path()) for file in folder.glob("*requirements*"))}
    for name in names:
        if (tree / name).is_file() and Path(name).is_file() and not filecmp.cmp(tree / name, name, shallow=False):
            return True
    return False


def _with_wheel_of(tree: Path, wheel: Wheel, request: Request, sources: Sources) -> Request:
    """Return the request with the wheel that a tree builds in place of the work tree's, if it builds one."""
    old = sources.wheel(str(tree), request.python)
    if isinstance(old, Hole) or old.name != wheel.name:
        return request
    old = replace(wheel, version=old.version, path=old.path, digest=old.digest)
    others = [other for other in request.wheels if other.name != wheel.name]
    return replace(request, wheels=(old, *others))

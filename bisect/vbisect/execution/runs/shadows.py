"""Keeping local code from standing in for what is under test."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.errors import InputError
from vbisect.execution.runs.working_copy import WorkingCopy
from vbisect.model.repro import Repro
from vbisect.system.cache import remove_path

_CODE = (".py", ".pyc", ".so", ".pyd")
# Some wheels ship these at the top level; the user's own are no stand-in for them.
NEVER_UNDER_TEST = frozenset({"test", "tests", "conftest"})
# Where the package's name ends in `core-1.2.dist-info` and `core.egg-info`.
_END_OF_NAME = re.compile(r"-\d|\.\w+-info")
_BINARY_MAGIC = (b"\x7fELF", b"MZ", b"\xcf\xfa")  # how programs start on Linux, Windows and macOS


def import_roots(repro: Repro) -> set[str]:
    """Return where the command will look for modules first. Other places are learnt from a run."""
    names = ["", "src"]
    if repro.script:
        names = [os.path.dirname(repro.script.path)]
    return {os.path.normpath(os.path.join(repro.folder, name)) for name in names}


def scripts_of(repro: Repro) -> set[str]:
    """Return the path of the script that the command runs, if it has one."""
    if not (repro.script or repro.command[0] in ("sh", "bash")):
        return set()
    return {os.path.normpath(os.path.join(repro.folder, path)) for path in repro.command[1:2]}


def shadows(root: str, site: Path, modules: Collection[str]) -> Iterator[str]:
    """Yield the fewest paths to take away from a folder so that those modules come from the cell's `site`."""
    for name in _names_in(root):
        path = os.path.join(root, name)
        if name.partition(".")[0] not in modules:
            continue
        if name.endswith(_CODE):
            yield path
        elif name in modules:
            yield from _shadows_in_package(path, site / name)


def _shadows_in_package(path: str, installed: Path) -> Iterator[str]:
    """Yield the fewest paths to take away so that a folder of the user's gives way to the installed package."""
    if os.path.islink(path) and os.path.isdir(path):
        yield path
        return
    # A folder with no `__init__` gives way to an installed package.
    yield from shadows(path, installed.parent, ["__init__"])
    is_namespace = installed.is_dir() and not (installed / "__init__.py").exists()
    if is_namespace:  # then its parts count
        parts = {name.partition(".")[0] for name in os.listdir(installed)}
        yield from shadows(path, installed, parts - {"__pycache__"})


def _names_in(folder: str) -> list[str]:
    """Return the names in a folder, or none if it cannot be read."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def stale_metadata(root: str, packages: Collection[str]) -> Iterator[str]:
    """Yield a folder's metadata of those packages, such as an egg-info that would answer for the installed version."""
    for name in _names_in(root):
        if not name.endswith((".egg-info", ".dist-info")):
            continue
        package = canonicalize_name(_END_OF_NAME.split(name)[0])
        if package in packages:
            yield os.path.join(root, name)


def lay_tree_over(working_copy: WorkingCopy, tree: str, repro: Repro) -> None:
    """Copy a built commit into the working copy, where it wins over all the user's files but the repro's script."""
    if working_copy.snapshot.is_writable(repro.folder):
        raise InputError("a built commit runs in a copy of your folder", "name only paths within it", "--writable")
    keep = scripts_of(repro)
    _remove_binaries(working_copy, keep)
    _merge(tree, working_copy.snapshot.folder, working_copy, keep)


def _remove_binaries(working_copy: WorkingCopy, keep: Collection[str]) -> None:
    """Remove compiled programs from the copy, since the user's own build must not fill the gaps of a commit's."""
    snapshot = working_copy.snapshot
    for path, stamp in snapshot.files.items():
        is_executable = bool(stamp.mode & stat.S_IXUSR)
        if is_executable and path not in keep and path.startswith(snapshot.folder + os.sep):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                if file.read(4).startswith(_BINARY_MAGIC):
                    remove_path(working_copy.inside(path))


def _merge(source: str, target: str, working_copy: WorkingCopy, keep: Collection[str]) -> None:
    """Copy what is in the folder `source` to the working copy's counterpart of the user's folder `target`."""
    snapshot = working_copy.snapshot
    for entry in os.scandir(source):
        path = os.path.join(target, entry.name)
        if entry.name == ".git" or path in keep or snapshot.is_writable(path):
            continue
        place = working_copy.inside(path)
        if entry.is_dir(follow_symlinks=False):
            if path not in snapshot.folders:
                remove_path(place)
            os.makedirs(place, exist_ok=True)
            _merge(entry.path, path, working_copy, keep)
        else:
            remove_path(place)
            shutil.copy2(entry, place, follow_symlinks=False)

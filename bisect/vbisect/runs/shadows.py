"""Keeping local code from standing in for what is under test."""

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from vbisect.model.repro import Repro
from vbisect.runs.snapshot import Snapshot
from vbisect.runs.stage import Stage, remove

_CODE = (".py", ".pyc", ".so", ".pyd")
# Some wheels ship these at the top level; the user's own are no stand-in for them.
NEVER_UNDER_TEST = frozenset({"test", "tests", "conftest"})


def import_roots(repro: Repro) -> set[str]:
    """Where the command will look for modules first. Other places are learnt from a run."""
    return {os.path.dirname(repro.script.path)} if repro.script else {"", "src"}


def shadows(snapshot: Snapshot, root: str, site: Path, modules: Collection[str]) -> Iterator[str]:
    """The fewest files to take away: a folder with no `__init__` gives way to an installed package."""
    for name in snapshot.folders.get(root, ()):
        path, module = os.path.join(root, name), name.partition(".")[0]
        if module in modules and path not in snapshot.folders and (name.endswith(_CODE) or name == module):
            yield from [path] if name != module or os.path.isdir(path) else []
        elif name in modules:
            yield from shadows(snapshot, path, site, ["__init__"])
            if (site / name).is_dir() and not (site / name / "__init__.py").exists():  # a namespace: its parts count
                parts = {each.partition(".")[0] for each in os.listdir(site / name)} - {"__pycache__"}
                yield from shadows(snapshot, path, site / name, parts)


def stale_metadata(snapshot: Snapshot, root: str, packages: Collection[str]) -> Iterator[str]:
    """A checkout's egg-info would answer for the installed version."""
    for name in snapshot.folders.get(root, ()):
        if (
            name.endswith((".egg-info", ".dist-info"))
            and canonicalize_name(re.split(r"-\d|\.\w+-info", name)[0]) in packages
        ):
            yield os.path.join(root, name)


def lay_tree_over(stage: Stage, tree: str, keep: Collection[str]) -> None:
    """A built commit wins over the user's files, and the user's own build must not fill its gaps."""
    for path, stamp in stage.snapshot.files.items():
        if stamp.mode & 0o100 and path not in keep and path.startswith(stage.snapshot.folder + os.sep):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                if file.read(4).startswith((b"\x7fELF", b"MZ", b"\xcf\xfa")):
                    remove(stage.inside(path))

    def merge(source: str, target: str) -> None:
        for entry in os.scandir(source):
            path = os.path.join(target, entry.name)
            if entry.name == ".git" or path in keep:
                continue
            if not (entry.is_dir(follow_symlinks=False) and path in stage.snapshot.folders):
                remove(stage.inside(path))
            if entry.is_dir(follow_symlinks=False):
                os.makedirs(stage.inside(path), exist_ok=True)
                merge(entry.path, path)
            else:
                shutil.copy2(entry, stage.inside(path), follow_symlinks=False)

    merge(tree, stage.snapshot.folder)

"""Putting trees back as their manifests have them, after a run. The bytecode that it compiled is kept."""

import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vbisect.environments import integrity
from vbisect.system.cache import remove_path


@dataclass
class Tree:
    """The files of one package, or of the empty environment, and what a run did to them."""

    folder: str
    manifest: integrity.Manifest
    changes: integrity.Changes
    compiled: list[str] = field(default_factory=list)  # the bytecode that it has gained


def examine(folder: str, manifest: integrity.Manifest) -> Tree:
    """Return a tree, with how it differs from its manifest."""
    return Tree(folder, manifest, integrity.changes(folder, manifest))


def untouched(folder: str, manifest: integrity.Manifest) -> Tree:
    """Return a tree that no run could write to."""
    return Tree(folder, manifest, integrity.Changes(added=[], altered=[], touched=[]))


def added_files(trees: Sequence[Tree]) -> dict[str, str]:
    """Return where each file that a run added to the trees is now, by path within the environment."""
    files = {}
    for tree in trees:
        for path in tree.changes.added:
            file = os.path.join(tree.folder, path)
            if os.path.isfile(file) and not os.path.islink(file):
                files[path] = file
    return files


def keep_bytecode(files: Mapping[str, str], trees: Sequence[Tree]) -> None:
    """Move the bytecode among the files to the trees that have its source, which need not be where it landed.

    `files` has the place of each, by path within the environment. `trees` are in the order that they were moved in.
    """
    for path, file in files.items():
        source = integrity.source_of(path)
        owners = [tree for tree in trees if source in tree.manifest]
        if owners:
            _hand_over(file, path, owners[0])


def bytecode_in(upper: Path) -> dict[str, str]:
    """Return where the bytecode that a run compiled lies in an overlay's upper folder, by path within the environment.

    That of a source which the run has written to is left out.
    """
    found = integrity.statuses(str(upper))
    written = {path for path, status in found.items() if status.st_mtime != integrity.STAMP_TIME}
    files = {}
    for path in written:
        source = integrity.source_of(path)
        if source and source not in written and stat.S_ISREG(found[path].st_mode):
            files[path] = os.path.join(upper, path)
    return files


def remove_additions(tree: Tree) -> None:
    """Remove whatever else the run added to a tree, and stamp its folders again."""
    for path in tree.changes.added:
        if path not in tree.manifest:
            remove_path(os.path.join(tree.folder, path))
    for folder in {*tree.changes.touched, *bytecode_folders(tree.compiled)}:
        integrity.take_in(tree.folder, folder, tree.manifest)


def bytecode_folders(paths: Sequence[str]) -> set[str]:
    """Return the folders whose time changes when these bytecode files are added: their own, and those above."""
    folders = {os.path.dirname(path) for path in paths}
    return folders | {os.path.dirname(folder) for folder in folders}


def _hand_over(file: str, path: str, owner: Tree) -> None:
    """Make a bytecode file part of a tree, at this path."""
    folder = os.path.dirname(path)
    if folder not in owner.manifest:
        os.makedirs(os.path.join(owner.folder, folder), exist_ok=True)
        integrity.take_in(owner.folder, folder, owner.manifest)
    os.replace(file, os.path.join(owner.folder, path))
    integrity.take_in(owner.folder, path, owner.manifest)
    owner.compiled.append(path)

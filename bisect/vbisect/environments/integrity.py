"""Telling whether a run changed the files of a package.

Installed packages share files with each other and with uv's cache through hard links, so one careless write would
reach them all. Every file and folder gets one fixed modification time; a write changes it.
"""

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

STAMP_TIME = 1_000_000_000  # that fixed modification time, in seconds since 1970
BYTECODE_FOLDER = "__pycache__"
# The mode and size of all that a tree holds, by path within it. The tree's own folder has the path "".
Manifest = dict[str, tuple[int, int]]


class Changes(NamedTuple):
    """How a tree differs from its manifest, as paths within it."""

    added: list[str]  # of a new folder's content, only that of __pycache__ is listed
    altered: list[str]  # written to, replaced or deleted
    touched: list[str]  # the folders in which something came or went


def statuses(tree: str) -> dict[str, os.stat_result]:
    """Return the status of all that a tree holds, by path within it. Links are not followed."""
    found = {"": os.lstat(tree)}
    prefix_length = len(tree) + 1
    folders = [tree]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                # On Windows an entry's own status has no count of links, and misses what was written through another.
                status = os.lstat(entry.path)
                found[entry.path[prefix_length:]] = status
                if stat.S_ISDIR(status.st_mode):
                    folders.append(entry.path)
    return found


def stamp_tree(tree: str, found: dict[str, os.stat_result], last: str = "") -> Manifest:
    """Give all that was found in a tree the fixed time, and return its manifest. The path `last` is stamped last."""
    manifest = {}
    for path, status in found.items():
        manifest[path] = (status.st_mode, status.st_size)
        if status.st_mtime != STAMP_TIME and path != last and not stat.S_ISLNK(status.st_mode):
            stamp(tree, path)
    stamp(tree, last)
    return manifest


def stamp(tree: str, path: str) -> None:
    """Give a file or a folder of a tree the fixed time."""
    os.utime(f"{tree}{os.sep}{path}", (STAMP_TIME, STAMP_TIME))


def take_in(tree: str, path: str, manifest: Manifest) -> None:
    """Stamp a new file or folder of a tree, and enter it in the manifest."""
    stamp(tree, path)
    status = os.lstat(f"{tree}{os.sep}{path}")
    manifest[path] = (status.st_mode, status.st_size)


def changes(tree: str, manifest: Manifest) -> Changes:
    """Return how a tree differs from its manifest. Only the folders that have lost their stamp are listed."""
    found = Changes(added=[], altered=[], touched=[])
    prefix = tree + os.sep
    # This runs for every file after every run, so the common case comes first, and calls nothing else.
    for path, (mode, size) in manifest.items():
        try:
            status = os.lstat(prefix + path)
        except OSError:
            found.altered.append(path)
            continue
        if status.st_mtime == STAMP_TIME and status.st_size == size and status.st_mode == mode:
            continue
        if status.st_mode == mode and stat.S_ISDIR(mode):
            found.touched.append(path)
        elif _is_recompiled(path, status, manifest):
            found.added.append(path)
        elif not (status.st_mode == mode and status.st_size == size and stat.S_ISLNK(mode)):
            found.altered.append(path)
    for folder in found.touched:
        found.added.extend(_added_to(tree, folder, manifest))
    return found


def source_of(path: str) -> str | None:
    """Return the path of the source that a bytecode file belongs to, or None if the file is not plain bytecode."""
    folder, _, name = path.rpartition(os.sep)
    parts = name.split(".")
    if parts[-1] != "pyc":
        return None
    if "pytest" in name.partition(".")[2]:  # pytest has rewritten its asserts
        return None
    if not folder.endswith(BYTECODE_FOLDER):  # Python 2 puts it beside the source
        return path[:-1]
    if len(parts) != 3:  # as in module.cpython-312.pyc; optimized bytecode has a fourth part
        return None
    return f"{folder.removesuffix(BYTECODE_FOLDER)}{parts[0]}.py"


def _is_recompiled(path: str, status: os.stat_result, manifest: Manifest) -> bool:
    """Return whether Python has replaced stale bytecode with a new file of its own, which harms nobody."""
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and source_of(path) in manifest


def _added_to(tree: str, folder: str, manifest: Manifest) -> Iterator[str]:
    """Yield the paths in one folder of a tree that its manifest lacks."""
    with os.scandir(os.path.join(tree, folder)) as entries:
        for entry in entries:
            path = os.path.join(folder, entry.name)
            if path in manifest:
                continue
            yield path
            if entry.name == BYTECODE_FOLDER and entry.is_dir(follow_symlinks=False):
                yield from _added_to(tree, path, manifest)

"""Keeping the cache within its size. Stored results are never evicted.

Whatever goes is first renamed out of the way, which is quick and is never seen half done. Deleting comes last.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from vbisect.environments.package_store import contents_of, time_of_last_use
from vbisect.environments.standing_venv import EMPTY_MARKER
from vbisect.system.cache import Cache, remove_path
from vbisect.system.processes import Processes
from vbisect.system.uv import Uv
from vbisect.system.visits import is_visited, no_new_visits

COUNT_KEY = "usage"  # the cache key of the last count
PRUNE_LOCK = "prune"


class Count(NamedTuple):
    """The size of the cache, and how much of its disk was in use at that time. Both are in bytes."""

    size: int
    disk_used: int


def disk_used(cache: Cache) -> int:
    """Return how many bytes are in use on the whole disk that has the cache."""
    return shutil.disk_usage(cache.root).used


def size_of(cache: Cache) -> int:
    """Return the bytes that all but the results take. A file that has several links is counted once."""
    return _size(cache.work_dir, set())


def prune(cache: Cache, max_bytes: int) -> None:
    """Remove leftovers, and then the least recently used entries that nobody is using, until the cache fits."""
    with cache.lock(PRUNE_LOCK):
        _remove_leftovers(cache)
        size = size_of(cache)
        if size > max_bytes:
            _evict(cache, _entries_past(cache, max_bytes))
            _remove_unused_bytecode(cache)
            size = size_of(cache)
        if cache.work_dir.exists():  # it may have been cleaned meanwhile
            cache.remember(COUNT_KEY, Count(size, disk_used(cache)))


def _remove_leftovers(cache: Cache) -> None:
    """Remove what killed processes and other versions of vbisect have left."""
    with cache.scratch() as trash:
        with no_new_visits(cache):
            if not is_visited(cache):
                _move_to(trash, [path for path in cache.scratches.iterdir() if path != trash])
        for entry in cache.environments.iterdir():
            if not entry.is_dir():
                remove_path(entry)
                continue
            with cache.lock(entry.name, wait=False) as is_free:
                if is_free and not (entry / EMPTY_MARKER).exists():
                    _move_to(trash, [entry])


def _entries_past(cache: Cache, max_bytes: int) -> list[Path]:
    """Return the entries that do not fit, when those that were used last come first."""
    last_uses = {copy: time_of_last_use(copy) for copy in cache.packages.glob("*/*")}
    for folder in (cache.wheels, cache.downloads, cache.repositories, cache.working_copies, cache.pythons):
        for entry in folder.glob("*"):
            last_uses[entry] = _modification_time(entry)

    counted_inodes: set[int] = set()
    total = sum(_size(folder, counted_inodes) for folder in (cache.tools, cache.facts, cache.environments))
    past = []
    for entry in sorted(last_uses, key=last_uses.__getitem__, reverse=True):
        if total <= max_bytes:
            total += _size(entry, counted_inodes)
        if total > max_bytes:
            past.append(entry)
    return past


def _evict(cache: Cache, entries: list[Path]) -> None:
    """Remove those of the entries that no running search may need, and what uv has unpacked for them."""
    copies = [entry for entry in entries if entry.parent.parent == cache.packages]
    names = {contents.name for contents in map(contents_of, copies) if contents}
    with cache.scratch() as trash, no_new_visits(cache):
        is_alone = not is_visited(cache)
        if is_alone:
            # Installed packages have their own links to their files, so this only costs unpacking a wheel again.
            _move_to(trash, [*entries, cache.uv])
        else:
            _move_to(trash, copies)
    for wheel_folder in {copy.parent for copy in copies}:
        with contextlib.suppress(OSError):  # it has other copies
            wheel_folder.rmdir()
    if names and not is_alone:
        with contextlib.closing(Processes()) as processes:
            Uv(processes, cache)("cache", "clean", *sorted(names))


def _move_to(trash: Path, paths: Iterable[Path]) -> None:
    """Move into a folder those of the paths that still exist."""
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.rename(path, trash / os.urandom(8).hex())


def _remove_unused_bytecode(cache: Cache) -> None:
    """Remove the stored bytecode that no installed package links to."""
    for file in cache.bytecode.glob("*/*/*"):
        with contextlib.suppress(OSError):
            if file.stat().st_nlink == 1:
                file.unlink()


def empty_trash(cache: Cache) -> None:
    """Delete the caches that were set aside by `vbisect cache clean`."""
    for folder in cache.trash():
        remove_path(folder)


def _modification_time(entry: Path) -> float:
    """Return when an entry last changed, in seconds since 1970, or now if that is unknown."""
    try:
        return entry.stat().st_mtime
    except OSError:
        return time.time()


def _size(folder: Path, counted_inodes: set[int]) -> int:
    """Return the bytes that a folder takes on disk, without the files already counted. Its own join those."""
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with contextlib.suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                if status.st_ino in counted_inodes:
                    continue
                counted_inodes.add(status.st_ino)
                if hasattr(status, "st_blocks"):
                    total += 512 * status.st_blocks
                else:  # on Windows
                    total += status.st_size
    return total

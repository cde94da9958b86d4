"""Walking and hashing the user's files."""

import contextlib
import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

MOST_FILES = 2000  # that stand for a folder which a repro merely names
_NEVER_INPUT = {"__pycache__", "node_modules"}
# How a report starts: `{"schema": 1, "complete"` in JSON, and `<!-- vbisect` in Markdown and HTML.
_OUR_REPORT = re.compile(rb'\{\s*"schema": ?\d+,\s*"complete"|<!-- vbisect|<!doctype html>\s*<!-- vbisect')


def walk(folder: str, *, with_linked_folders: bool = False) -> Iterator[str]:
    """Yield the path of each file below a folder, less hidden folders, environments, caches and the store.

    Links to folders are not followed. `with_linked_folders` yields them as if they were files.
    """
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names or "CACHEDIR.TAG" in names:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name not in _NEVER_INPUT and not name.startswith("."))
        if with_linked_folders:
            names += [name for name in folders if os.path.islink(os.path.join(parent, name))]
        for name in sorted(names):
            if not name.startswith("vbisect-results."):
                yield os.path.join(parent, name)


def files_at(path: str) -> Iterator[str]:
    """Yield what `walk` does for a folder, and any other path itself."""
    if os.path.isdir(path):
        yield from walk(path)
    else:
        yield path


def digest_of(path: str) -> str:
    """Return a digest of a file's content, or of the sizes and times of a folder's files; or "" if it is neither."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isdir(path):
            return _digest_of_folder(path)
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _digest_of_folder(folder: str) -> str:
    """Return a digest of the paths, sizes and times of a folder's first files."""
    listing = []
    for path in itertools.islice(walk(folder), MOST_FILES):
        status = os.lstat(path)
        listing.append((path, status.st_size, status.st_mtime_ns))
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def is_report(path: str | Path, outputs: Iterable[str | Path]) -> bool:
    """Return whether a file is our own output, by -o or by the shell's `>`, now or from an earlier call."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        status = os.fstat(file.fileno())
        is_stream = any(os.path.samestat(status, os.fstat(stream)) for stream in (1, 2))
        is_named = os.path.abspath(path) in map(os.path.abspath, outputs)
        return is_stream or is_named or bool(_OUR_REPORT.match(file.read(100)))
    return False

"""Installed packages at rest: for each wheel, as many copies as runs have needed at once.

A run takes a copy by renaming its folder, so no two have the same one. Only a copy that was found unchanged after its
run comes back, so whatever a killed process held is simply gone.
"""

import contextlib
import functools
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from vbisect.environments.integrity import Manifest
from vbisect.system.cache import Cache, remove_tree

_CONTENTS = "contents"
_FILES = "files"


class Contents(msgspec.Struct):
    """What one copy of an installed package holds."""

    name: str
    modules: list[str]  # its top-level import names
    commands: list[str]  # its executables
    manifest: msgspec.Raw  # still encoded, since it is large and most runs do not need it
    serial: str = msgspec.field(default_factory=lambda: os.urandom(8).hex())  # tells it from all other copies
    is_new: bool = True  # no run has had it yet


@dataclass
class PackageCopy:
    """One copy of an installed package, which its holder has to itself."""

    key: str  # of the wheel
    folder: Path
    contents: Contents

    @property
    def tree(self) -> str:
        """Return the folder that has its files, at the paths that they have in an environment."""
        return str(tree_in(self.folder))

    @functools.cached_property
    def manifest(self) -> Manifest:
        """Return the mode and size of each of its files. A change to this lasts once the copy is saved."""
        return msgspec.msgpack.decode(self.contents.manifest, type=Manifest)

    def save(self) -> None:
        """Write down what it holds now."""
        self.contents.manifest = encoded(self.manifest)
        (self.folder / _CONTENTS).write_bytes(msgspec.msgpack.encode(self.contents))


class PackageStore:
    """Keeps the copies that no run is using."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def has_had(self, key: str) -> bool:
        """Return whether the wheel has a copy, here or in use."""
        return (self._cache.packages / key).exists()

    def take(self, key: str, folder: Path) -> PackageCopy | None:
        """Move the copy of a wheel that was used last to `folder` and return it, or None if none is free."""
        for stored in self._copies(key):
            try:
                os.rename(stored, folder)
            except FileNotFoundError:  # another run was quicker
                continue
            if contents := contents_of(folder):
                return PackageCopy(key, folder, contents)
            remove_tree(folder)
        return None

    def put(self, copy: PackageCopy) -> None:
        """Move a copy into the store. Its name there starts with the time, for pruning to go by."""
        name = f"{time.time_ns()}-{os.urandom(4).hex()}"
        place = self._cache.packages / copy.key / name
        place.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.rename(copy.folder, place)
        except FileNotFoundError:  # the cache was pruned at this very moment
            remove_tree(copy.folder)

    def remove_copies(self, key: str) -> None:
        """Remove the free copies of a wheel."""
        with self._cache.scratch() as scratch:
            for stored in self._copies(key):
                with contextlib.suppress(FileNotFoundError):
                    os.rename(stored, scratch / stored.name)

    def _copies(self, key: str) -> Iterator[Path]:
        """Yield the folders of a wheel's free copies, the one that was used last first."""
        folder = self._cache.packages / key
        with contextlib.suppress(FileNotFoundError):
            yield from sorted(folder.iterdir(), reverse=True)


def encoded(manifest: Manifest) -> msgspec.Raw:
    """Return a manifest in the form in which a copy's contents have it."""
    return msgspec.Raw(msgspec.msgpack.encode(manifest))


def tree_in(folder: Path) -> Path:
    """Return where the copy in this folder has its files."""
    return folder / _FILES


def contents_of(folder: Path) -> Contents | None:
    """Return what the copy in this folder holds, or None if that cannot be read."""
    try:
        return msgspec.msgpack.decode((folder / _CONTENTS).read_bytes(), type=Contents)
    except (OSError, msgspec.DecodeError):
        return None


def time_of_last_use(stored: Path) -> float:
    """Return when a copy in the store came back there, in seconds since 1970."""
    return int(stored.name.partition("-")[0]) / 1e9

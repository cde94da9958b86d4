"""A PATH on which the user's own copies of some commands cannot be found."""

import contextlib
import os
import threading
from collections.abc import Collection
from pathlib import Path

from vbisect.system.cache import Cache


class SearchPaths:
    """Makes stand-ins for the folders on PATH. One for /usr/bin has thousands of links, so all runs share it."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._exits = contextlib.ExitStack()
        self._stand_ins: dict[tuple[str, frozenset[str]], Path] = {}

    def close(self) -> None:
        """Remove the stand-ins."""
        self._exits.close()

    @property
    def folders(self) -> list[Path]:
        """Return the stand-ins that have been made."""
        return list(self._stand_ins.values())

    def without(self, commands: Collection[str], path: str) -> str:
        """Return PATH, where a folder that has one of the commands gives way to links to all else in it."""
        folders = []
        for folder in path.split(os.pathsep):
            present = frozenset(command for command in commands if os.path.exists(os.path.join(folder, command)))
            if present:
                folders.append(str(self._stand_in(folder, present)))
            else:
                folders.append(folder)
        return os.pathsep.join(folders)

    def _stand_in(self, folder: str, commands: frozenset[str]) -> Path:
        """Return a folder with a link to all that another has but these commands."""
        with self._lock:
            if (folder, commands) not in self._stand_ins:
                stand_in = self._exits.enter_context(self._cache.scratch())
                for name in set(os.listdir(folder)) - commands:
                    (stand_in / name).symlink_to(os.path.join(folder, name))
                self._stand_ins[folder, commands] = stand_in
            return self._stand_ins[folder, commands]

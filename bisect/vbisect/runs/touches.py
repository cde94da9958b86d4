"""Which files below a folder any process opens or changes, as Linux tells it."""

import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple


class Touched(NamedTuple):
    opened: set[str]
    changed: set[str]


class Touches:
    """Where the system will not tell, or loses count, the answer is None: anything may have happened."""

    def __init__(self, folders: Mapping[str, str]) -> None:
        """`folders` maps the name that each is reported by to its path."""
        self._names: dict[int, str] = {}
        self._source: Any = None
        if sys.platform == "linux":
            from inotify_simple import INotify, flags

            self._opening, self._overflow = flags.OPEN, flags.Q_OVERFLOW
            changes = flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | flags.CREATE | flags.DELETE
            wanted = flags.OPEN | changes | flags.MOVED_FROM | flags.MOVED_TO
            try:
                self._source = INotify()
                self._names = {self._source.add_watch(path, wanted): name for name, path in folders.items()}
            except OSError:  # the user's share of watches is used up
                self.close()

    def take(self) -> Touched | None:
        """All since the last call."""
        if self._source is None:
            return None
        touched = Touched(set(), set())
        for watch, mask, _, name in self._source.read(timeout=0):
            if mask & self._overflow:
                return None
            if name:
                (touched.opened if mask & self._opening else touched.changed).add(
                    os.path.join(self._names[watch], name)
                )
        return touched

    def close(self) -> None:
        if self._source is not None:
            self._source.close()
            self._source = None

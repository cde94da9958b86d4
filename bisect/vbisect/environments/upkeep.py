"""Trimming and cleaning the cache. The slow part goes on in a process of its own, which nobody has to wait for."""

import contextlib
import operator
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from vbisect.environments.pruning import COUNT_KEY, PRUNE_LOCK, Count, disk_used, empty_trash, prune
from vbisect.errors import MachineError
from vbisect.system.cache import Cache
from vbisect.system.visits import is_visited, no_new_visits, visit

Schedule = Callable[[Callable[[], object]], object]  # calls a function, now or later

DEFAULT_SIZE = 20 << 30
BRIEF_SECONDS = 2.0  # the work on a small cache is done by then
_RECOUNT_SECONDS = 24 * 3600
_ALWAYS_COUNTED = 256 << 20  # a cache this small is quick to count, and other programs would drown its growth


class Upkeep:
    """Keeps a cache within `max_bytes`."""

    def __init__(self, cache: Cache, max_bytes: int | None = None) -> None:
        self._cache = cache
        self.max_bytes = DEFAULT_SIZE if max_bytes is None else max_bytes

    @contextlib.contextmanager
    def in_use(self, schedule: Schedule = operator.call) -> Iterator[None]:
        """Mark the cache as in use, and have it pruned afterwards if it may have outgrown its cap."""
        cache = self._cache
        if not any(cache.environments.iterdir()):
            cache.remember(COUNT_KEY, Count(0, disk_used(cache)))
        mtime_before = cache.packages.stat().st_mtime_ns
        with visit(cache):
            yield
        if cache.packages.stat().st_mtime_ns == mtime_before and not any(cache.working_copies.glob("*")):
            return
        if self.max_bytes < _ALWAYS_COUNTED:
            schedule(lambda: self.prune(BRIEF_SECONDS))
        elif self._may_be_too_large() and not self._is_being_pruned():
            schedule(lambda: self.prune(0))

    def prune(self, patience: float | None) -> bool:
        """Start to trim the cache. Return whether that ended within so many seconds; None is no limit."""
        return _in_background([str(self._cache.root), str(self.max_bytes)], patience)

    def clean(self, patience: float | None) -> bool:
        """Remove all that vbisect made, results too. Return whether the disk had its room back within `patience`.

        A damaged store that was set aside stays.
        """
        cache = self._cache
        if cache.work_dir.exists():
            with no_new_visits(cache):
                if is_visited(cache):
                    raise MachineError(
                        "another vbisect is using this cache", "wait for it, or use `vbisect cache prune`"
                    )
            os.rename(cache.work_dir, cache.new_trash())
        for suffix in ("", "-wal", "-shm"):
            Path(f"{cache.store}{suffix}").unlink(missing_ok=True)
        return _in_background([str(cache.root)], patience)

    def last_size(self) -> int | None:
        """Return the size of the cache when it was last counted, if it ever was."""
        if count := self._cache.recall(COUNT_KEY, Count):
            return count.size
        return None

    def _is_being_pruned(self) -> bool:
        """Return whether some process is trimming the cache. Others would only queue up to count it all again."""
        with self._cache.lock(PRUNE_LOCK, wait=False) as is_free:
            return not is_free

    def _may_be_too_large(self) -> bool:
        """Return whether the cache has to be counted to know that it is within its cap."""
        count = self._cache.recall(COUNT_KEY, Count, _RECOUNT_SECONDS)
        if count is None:
            return True
        # Counting takes seconds, so the growth of the whole disk since the last count stands in for it.
        growth = max(0, disk_used(self._cache) - count.disk_used)
        return count.size + growth > self.max_bytes


def _in_background(arguments: list[str], patience: float | None) -> bool:
    """Run this module as a program that may outlive us, and return whether it ended within so many seconds."""
    import_paths = os.pathsep.join(filter(os.path.isabs, sys.path))
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *arguments],
        env=os.environ | {"PYTHONPATH": import_paths},
        cwd=os.path.abspath(os.sep),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    waiter.join(patience)
    if process.returncode:
        raise MachineError(f"could not free room in {arguments[0]}", "check that you may write there")
    return process.returncode == 0


def _main(root: str, max_bytes: str | None = None) -> None:
    """Delete what was set aside in a cache, and prune it if there is a cap."""
    cache = Cache(Path(root))
    empty_trash(cache)
    if max_bytes is not None:
        prune(cache, int(max_bytes))


if __name__ == "__main__":
    _main(*sys.argv[1:])

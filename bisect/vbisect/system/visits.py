"""Knowing whether any vbisect is using the cache."""

import contextlib
import os
from collections.abc import Iterator

from vbisect.system.cache import Cache


@contextlib.contextmanager
def visit(cache: Cache) -> Iterator[None]:
    """Mark the cache as in use for as long as the block lasts."""
    name = f"visit-{os.getpid()}-{os.urandom(4).hex()}"
    with contextlib.ExitStack() as exits:
        exits.callback((cache.locks / name).unlink, missing_ok=True)
        with no_new_visits(cache):
            exits.enter_context(cache.lock(name))
        yield


def no_new_visits(cache: Cache) -> contextlib.AbstractContextManager[bool]:
    """Return a context during which no visit begins. It is for quick work only."""
    return cache.lock("entrance")


def is_visited(cache: Cache) -> bool:
    """Return whether any vbisect is using the cache. The lock files of those that were killed are removed."""
    for lock_file in cache.locks.glob("visit-*"):
        with cache.lock(lock_file.name, wait=False) as is_free:
            if not is_free:
                return True
        lock_file.unlink(missing_ok=True)
    return False

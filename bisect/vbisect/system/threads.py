"""Doing several things at once."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from vbisect.errors import Stopped

T = TypeVar("T")
R = TypeVar("R")

# For loops of small system calls. Each call hands the GIL over, so four threads take longer at them than one alone.
FILE_BY_FILE = threading.RLock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel(function: Callable[[T], R], items: Iterable[T], width: int = 12) -> list[R]:
    pool = ThreadPoolExecutor(width)
    try:
        return list(pool.map(function, items))
    except Stopped:
        pool.shutdown(cancel_futures=True)  # runs under way are paid for: let them be stored
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@dataclass(eq=False)
class Turn:
    wants_quiet: bool
    crowded: bool = False


class Turns:
    """Work goes on side by side, except that one piece may ask to be alone. That one goes first."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._active: list[Turn] = []
        self._waiting_for_quiet = 0

    @contextlib.contextmanager
    def take(self, *, alone: bool) -> Iterator[Turn]:
        turn = Turn(alone)
        with self._changed:
            self._waiting_for_quiet += alone
            self._changed.wait_for(lambda: self._may_start(turn))
            self._waiting_for_quiet -= alone
            self._active.append(turn)
            for each in self._active:
                each.crowded |= len(self._active) > 1
        try:
            yield turn
        finally:
            with self._changed:
                self._active.remove(turn)
                self._changed.notify_all()

    def _may_start(self, turn: Turn) -> bool:
        if turn.wants_quiet:
            return not self._active
        return not self._waiting_for_quiet and not any(each.wants_quiet for each in self._active)

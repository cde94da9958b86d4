"""Doing several things at once."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from vbisect.errors import Stopped

T = TypeVar("T")
R = TypeVar("R")


def parallel(function: Callable[[T], R], items: Iterable[T], width: int = 12) -> list[R]:
    pool = ThreadPoolExecutor(width)
    try:
        return list(pool.map(function, items))
    except Stopped:
        pool.shutdown(cancel_futures=True)  # runs under way are paid for: let them be stored
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)

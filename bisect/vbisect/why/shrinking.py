"""From many items that cure a failure together to few."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def shrink(items: Sequence[T], cures: Callable[[Sequence[T]], bool]) -> Iterator[list[T]]:
    """Yield ever fewer of the items, each time some that were seen to cure it. No single one of the last can go.

    All together are known to cure it, and none not to. One culprit costs about log2(n) trials, or fewer if early.
    """
    needed: list[T] = []
    candidates = list(items)
    while candidates and not (needed and cures(needed)):
        low = 0  # so many of the candidates were seen not to cure it
        high = len(candidates)  # and so many to cure it
        while high - low > 1:
            count = (low + high) // 2
            if low == 0:  # the likeliest come first
                count = max(1, high // 4)
            if cures([*needed, *candidates[:count]]):
                high = count
                yield [*needed, *candidates[:count]]
            else:
                low = count
        needed.append(candidates[high - 1])
        candidates = candidates[: high - 1]
    yield needed

    # A mix can fail for want of consistency, so an item may only have been needed beside some that are gone by now.
    while spare := [item for item in needed[:-1] if cures([other for other in needed if other != item])][:1]:
        needed = [item for item in needed if item not in spare]
        yield needed

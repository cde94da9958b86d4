"""The geometry of a matrix.

A set of cells is an integer with one bit per cell, so that a question about a whole region of a
large grid costs a few machine-speed operations rather than a Python loop.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

Cell = tuple[int, ...]
Mask = int


class Grid:
    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = tuple(shape)
        self.axes = range(len(shape))
        self.size = math.prod(shape)
        self.strides = tuple(math.prod(shape[axis + 1 :]) for axis in self.axes)
        self.everything: Mask = (1 << self.size) - 1
        self._line_starts = [
            self._from_positions(range(0, self.size, stride * length)) for stride, length in zip(self.strides, shape)
        ]

    def __iter__(self) -> Iterator[Cell]:
        return itertools.product(*map(range, self.shape))

    def position(self, cell: Cell) -> int:
        return sum(map(int.__mul__, cell, self.strides))

    def cell(self, position: int) -> Cell:
        return tuple(position // stride % length for stride, length in zip(self.strides, self.shape))

    def mask(self, cells: Iterable[Cell]) -> Mask:
        return self._from_positions(map(self.position, cells))

    def has(self, mask: Mask, cell: Cell) -> bool:
        return bool(mask & 1 << self.position(cell))

    def first(self, mask: Mask) -> Cell:
        """The cell with the oldest versions, earlier axes counting most."""
        return self.cell((mask & -mask).bit_length() - 1)

    def last(self, mask: Mask) -> Cell:
        return self.cell(mask.bit_length() - 1)

    def positions(self, mask: Mask) -> Iterator[int]:
        bits = bin(mask)[:1:-1]
        position = bits.find("1")
        while position >= 0:
            yield position
            position = bits.find("1", position + 1)

    def span(self, axis: int, low: int, high: int) -> Mask:
        """Cells whose version on this axis is from `low` to `high`, both included."""
        low, high = max(low, 0), min(high, self.shape[axis] - 1)
        if low > high:
            return 0
        starts, stride = self._line_starts[axis], self.strides[axis]
        return (starts << stride * (high + 1)) - (starts << stride * low)

    def slab(self, axis: int, index: int) -> Mask:
        return self.span(axis, index, index)

    def slabs(self, axis: int, indexes: Iterable[int]) -> Mask:
        mask = 0
        for _, stretch in itertools.groupby(enumerate(sorted(indexes)), lambda pair: pair[1] - pair[0]):
            members = [index for _, index in stretch]
            mask |= self.span(axis, members[0], members[-1])
        return mask

    def box(self, one: Cell, other: Cell) -> Mask:
        mask = self.everything
        for axis, ends in enumerate(zip(one, other)):
            mask &= self.span(axis, min(ends), max(ends))
        return mask

    def step(self, mask: Mask, axis: int) -> Mask:
        """Each cell's next neighbour along an axis."""
        return (mask & self.span(axis, 0, self.shape[axis] - 2)) << self.strides[axis]

    def indexes(self, mask: Mask, axis: int) -> list[int]:
        """The versions of an axis that occur in the mask."""
        return [index for index in range(self.shape[axis]) if mask & self.slab(axis, index)]

    def nearest(self, mask: Mask, target: Cell, first_axis: int = 0) -> Cell:
        """The cell of a non-empty mask that is closest to the target, one axis after another."""
        if self.has(mask, target):
            return target
        for axis in (*self.axes[first_axis:], *self.axes[:first_axis]):
            centre, low, high = target[axis], 0, self.shape[axis]
            while low < high:
                reach = (low + high) // 2
                if mask & self.span(axis, centre - reach, centre + reach):
                    high = reach
                else:
                    low = reach + 1
            mask = mask & self.slab(axis, centre - low) or mask & self.slab(axis, centre + low)
        return self.first(mask)

    def _from_positions(self, positions: Iterable[int]) -> Mask:
        bits = bytearray(self.size // 8 + 1)
        for position in positions:
            bits[position >> 3] |= 1 << (position & 7)
        return int.from_bytes(bits, "little")


def moved(cell: Cell, axis: int, index: int) -> Cell:
    return (*cell[:axis], index, *cell[axis + 1 :])

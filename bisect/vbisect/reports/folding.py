"""The grid as a small table: neighbouring versions that behave alike share a row or a column."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vbisect.model.findings import Findings
from vbisect.model.outcome import Outcome

Band = tuple[str, ...]  # versions that were folded together


class Block(NamedTuple):
    outcome: Outcome
    forced: bool
    observed: int
    size: int


class Row(NamedTuple):
    bands: tuple[Band, ...]
    blocks: list[Block]


class Folded(NamedTuple):
    row_axes: list[str]
    column_axis: str | None
    columns: list[Band]
    rows: list[Row]


class Folder:
    def __init__(self, findings: Findings) -> None:
        """`findings.cells` are in the order of the axes' product."""
        self._axes, self._cells = findings.axes, findings.cells
        shape = [len(versions) for versions in self._axes.values()]
        self._strides = {name: math.prod(shape[axis + 1 :]) for axis, name in enumerate(self._axes)}
        codes: dict[object, int] = {}
        self._codes = [codes.setdefault((c.outcome, c.signature, c.forced), len(codes)) for c in self._cells]
        self._observed = {position for position, cell in enumerate(self._cells) if cell.observed}

    def column_axes(self) -> Iterator[str | None]:
        """Axes to put across the top, best first."""
        if len(self._axes) > 1:
            yield list(self._axes)[-1]
            yield from sorted(
                list(self._axes)[:-1], key=lambda name: len(self._bands(name, self._others(name)))
            )
        else:
            yield None

    def fold(self, column_axis: str | None) -> Folded:
        row_axes = [name for name in self._axes if name != column_axis]
        columns = self._bands(column_axis, self._others(column_axis)) if column_axis else []
        across = [self._offsets(column_axis, band) for band in columns] if column_axis else [[0]]
        rows = [
            Row(bands, [self._block(starts, offsets) for offsets in across])
            for bands, starts in self._rows(row_axes, [0], list(itertools.chain(*across)))
        ]
        return Folded(
            row_axes, column_axis, [self._labels(column_axis or "", band) for band in columns], rows
        )

    def _rows(
        self, axes: list[str], starts: list[int], across: list[int]
    ) -> Iterator[tuple[tuple[Band, ...], list[int]]]:
        if not axes:
            yield (), starts
            return
        name, *rest = axes
        inner = [starts[0] + position for position in self._product(rest, across)]
        for band in self._bands(name, inner):
            deeper = [start + offset for start in starts for offset in self._offsets(name, band)]
            for bands, positions in self._rows(rest, deeper, across):
                yield (self._labels(name, band), *bands), positions

    def _bands(self, name: str, positions: list[int]) -> list[list[int]]:
        def behaviour(index: int) -> list[int]:
            offset = index * self._strides[name]
            return [self._codes[position + offset] for position in positions]

        return [list(band) for _, band in itertools.groupby(range(len(self._axes[name])), behaviour)]

    def _others(self, name: str) -> list[int]:
        return self._product([other for other in self._axes if other != name], [0])

    def _product(self, names: Sequence[str], positions: list[int]) -> list[int]:
        for name in names:
            offsets = self._offsets(name, range(len(self._axes[name])))
            positions = [position + offset for position in positions for offset in offsets]
        return positions

    def _offsets(self, name: str, indexes: Sequence[int]) -> list[int]:
        return [index * self._strides[name] for index in indexes]

    def _labels(self, name: str, band: list[int]) -> Band:
        return self._axes[name][band[0] : band[-1] + 1]

    def _block(self, starts: list[int], offsets: list[int]) -> Block:
        cell = self._cells[starts[0] + offsets[0]]
        observed = sum(start + offset in self._observed for start in starts for offset in offsets)
        return Block(cell.behaviour, cell.forced, observed, len(starts) * len(offsets))

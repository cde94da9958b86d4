"""The grid as a small table: neighbouring versions that behave alike share a row or a column."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vbisect.model.findings import Findings
from vbisect.model.outcome import Outcome

Band = tuple[str, ...]  # versions that were folded together
_ANY = 0


class Block(NamedTuple):
    outcome: Outcome
    forced: bool
    observed: int
    size: int
    has_holes: bool = False  # which its counts leave out


class Row(NamedTuple):
    bands: tuple[Band, ...]
    blocks: list[Block]


class Folded(NamedTuple):
    row_axes: list[str]
    column_axis: str | None
    columns: list[Band]
    rows: list[Row]

    @property
    def blocks(self) -> list[Block]:
        return [block for row in self.rows for block in row.blocks]


def foldings(findings: Findings) -> Iterator[Folded]:
    """Ways to lay the grid out, the most exact first."""
    yield from _Folder(findings).foldings()
    # Until something has run, the conflicts are all there is to see.
    if any(cell.outcome == "conflict" for cell in findings.cells) and any(cell.observed for cell in findings.cells):
        yield from _Folder(findings, over_conflicts=True).foldings()


class _Folder:
    def __init__(self, findings: Findings, *, over_conflicts: bool = False) -> None:
        """With `over_conflicts`, a conflict folds with anything: declared bounds often form long stairs."""
        self._axes, self._cells = findings.axes, findings.cells
        shape = [len(versions) for versions in self._axes.values()]
        self._strides = {name: math.prod(shape[axis + 1 :]) for axis, name in enumerate(self._axes)}
        codes: dict[object, int] = {("conflict", "", False) if over_conflicts else None: _ANY}
        self._codes = [codes.setdefault((c.outcome, c.signature, c.forced), len(codes)) for c in self._cells]
        self._observed = {position for position, cell in enumerate(self._cells) if cell.observed}

    def foldings(self) -> Iterator[Folded]:
        return map(self._fold, self._column_axes())

    def _column_axes(self) -> Iterator[str | None]:
        """Axes to put across the top, best first."""
        if len(self._axes) > 1:
            yield list(self._axes)[-1]
            yield from sorted(list(self._axes)[:-1], key=lambda name: len(self._columns(name)))
        else:
            yield None

    def _fold(self, column_axis: str | None) -> Folded:
        row_axes = [name for name in self._axes if name != column_axis]
        columns = self._columns(column_axis) if column_axis else []
        across = [self._offsets(column_axis, band) for band in columns] if column_axis else [[0]]
        rows = [
            Row(bands, [self._block([start + offset for start in starts for offset in offsets]) for offsets in across])
            for bands, starts in self._rows(row_axes, [0], across)
        ]
        return Folded(row_axes, column_axis, [self._labels(column_axis or "", band) for band in columns], rows)

    def _columns(self, name: str) -> list[list[int]]:
        others = self._others(name)
        offsets = self._offsets(name, range(len(self._axes[name])))
        return _bands([self._codes[position + offset] for position in others] for offset in offsets)

    def _rows(
        self, axes: list[str], starts: list[int], across: list[list[int]]
    ) -> Iterator[tuple[tuple[Band, ...], list[int]]]:
        if not axes:
            yield (), starts
            return
        name, *rest = axes
        # The cells of a group are already folded together, so the greatest code is that of them all.
        groups = [
            [start + inner + offset for start in starts for offset in offsets]
            for inner in self._product(rest, [0])
            for offsets in across
        ]
        steps = self._offsets(name, range(len(self._axes[name])))
        for band in _bands(
            [max(self._codes[position + step] for position in group) for group in groups] for step in steps
        ):
            deeper = [start + offset for start in starts for offset in self._offsets(name, band)]
            for bands, positions in self._rows(rest, deeper, across):
                yield (self._labels(name, band), *bands), positions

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

    def _block(self, positions: list[int]) -> Block:
        solid = [position for position in positions if self._codes[position] != _ANY] or positions
        cell, observed = self._cells[solid[0]], len(self._observed.intersection(solid))
        return Block(cell.behaviour, cell.forced, observed, len(solid), len(solid) < len(positions))


def _bands(behaviours: Iterable[list[int]]) -> list[list[int]]:
    bands: list[list[int]] = []
    shared: list[int] = []
    for index, codes in enumerate(behaviours):
        if bands and (codes == shared or all(a == b or _ANY in (a, b) for a, b in zip(codes, shared))):
            bands[-1].append(index)
            shared = shared if codes == shared else list(map(max, codes, shared))
        else:
            bands.append([index])
            shared = codes
    return bands

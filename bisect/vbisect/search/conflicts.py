"""Cells that declared requirements forbid, found with no resolver."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from vbisect.search.grid import Grid, Mask


class Conflict(NamedTuple):
    cells: Mask
    reason: str
    forceable: bool  # it is between two axes, rather than about a third package


class DeclaringAxis(NamedTuple):
    position: int
    versions: Sequence[Version]
    requires: Sequence[Sequence[Requirement]]  # of each version


def conflicts(grid: Grid, axes: Mapping[str, DeclaringAxis], stated: Sequence[Requirement]) -> Iterator[Conflict]:
    """`stated` are the user's own requirements and constraints, which hold in every cell."""
    demands: dict[str, list[tuple[str, SpecifierSet, Mask]]] = {}
    for requirement in stated:
        demands.setdefault(requirement.name, []).append(("the matrix", requirement.specifier, grid.everything))
    for name, axis in axes.items():
        asking: dict[tuple[str, SpecifierSet], list[int]] = {}
        for index, requires in enumerate(axis.requires):
            for requirement in requires:
                if requirement.specifier and requirement.name != name:
                    asking.setdefault((requirement.name, requirement.specifier), []).append(index)
        for (needed, specifier), indexes in asking.items():
            cells = grid.slabs(axis.position, indexes)
            if partner := axes.get(needed):
                refused = [i for i, v in enumerate(partner.versions) if not specifier.contains(v, prereleases=True)]
                if forbidden := cells & grid.slabs(partner.position, refused):
                    yield Conflict(forbidden, f"{name} needs {needed}{specifier}", forceable=True)
            else:
                demands.setdefault(needed, []).append((name, specifier, cells))

    for needed, wishes in demands.items():
        for (one, first, cells), (other, second, more) in itertools.combinations(wishes, 2):
            if one != other and (first & second).is_unsatisfiable() and cells & more:
                yield Conflict(cells & more, f"{one} needs {needed}{first}, but {other} needs {needed}{second}", False)

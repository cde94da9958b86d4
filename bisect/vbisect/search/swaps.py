"""Delta debugging over two resolved sets: the smallest change that flips the outcome.

A package cannot always change alone: its new version may need a newer dependency. A *move* is a package together with
all that it drags along, so that any union of moves gives an environment in which the declared requirements hold.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from packaging.requirements import Requirement

from vbisect.model.requirement import allows

Names = frozenset[str]


class ResolvedSet(NamedTuple):
    """A resolved set has the version of each installed package, and what that version requires."""

    versions: Mapping[str, str]
    requires: Mapping[str, Sequence[Requirement]]


def moves(changed: Iterable[str], start: ResolvedSet, end: ResolvedSet) -> dict[str, Names]:
    """Return the move of each changed package: itself, and all that must go with it from `start` to `end`."""
    drags: dict[str, set[str]] = {name: set() for name in changed}
    for name in drags:
        # Its new version drags along the dependencies whose old versions will not do.
        drags[name].update(_unmet_elsewhere(name, end, start) & drags.keys())
        # It is dragged along by the dependencies whose new versions its old one cannot use.
        for dependency in _unmet_elsewhere(name, start, end) & drags.keys():
            drags[dependency].add(name)
    return {name: _reachable(name, drags) for name in drags}


def smallest_change(
    moves_by_name: Mapping[str, Names],
    flips: Callable[[Names], bool],
    suspects: Iterable[str] = (),
    next_suspects: Iterable[str] = (),
) -> list[Names]:
    """Return the moves that flip the outcome together, each of them needed. Moving everything is known to flip it.

    `flips` tries out a change of some packages. One culprit among n changes costs log2(n) + 1 such trials, and a right
    suspect costs one. The `next_suspects` are tried with the suspects, if those are not enough.
    """
    results = {frozenset(moves_by_name): True}

    def is_enough(names: Names) -> bool:
        """Return whether changing these packages flips the outcome, with no trial made twice."""
        if names not in results:
            results[names] = flips(names)
        return results[names]

    # Small moves first, so that a package is blamed only if what it drags along is not enough.
    candidates = sorted(set(moves_by_name.values()), key=lambda move: (len(move), sorted(move)))
    suspected = _moves_of(suspects, moves_by_name)
    widened = suspected | _moves_of(next_suspects, moves_by_name)
    for names in (suspected, widened):
        within = [move for move in candidates if move <= names]
        is_worth_a_trial = names == suspected or 2 * len(within) <= len(candidates)
        if names and is_worth_a_trial and is_enough(names):
            candidates = within
            break

    needed_moves = []
    changed: Names = frozenset()
    while candidates:
        if changed and is_enough(changed):
            break
        last = _last_needed(candidates, changed, is_enough)
        needed_moves.append(candidates[last])
        changed |= candidates[last]
        candidates = [move for move in candidates[:last] if not move <= changed]
    return needed_moves


def movers(move: Names, moves_by_name: Mapping[str, Names]) -> list[str]:
    """Return the packages that make a move, as opposed to those that it drags along."""
    return sorted(name for name in move if moves_by_name[name] == move)


def top_level(resolved: ResolvedSet) -> set[str]:
    """Return the packages that no other one requires. They are there because the user asked for them."""
    names = set(resolved.versions)
    for requirements in resolved.requires.values():
        names.difference_update(requirement.name for requirement in requirements)
    return names


def _moves_of(names: Iterable[str], moves_by_name: Mapping[str, Names]) -> Names:
    """Return those of the packages that change, with all that they drag along."""
    moved: Names = frozenset()
    for name in names:
        moved |= moves_by_name.get(name, frozenset())
    return moved


def _last_needed(candidates: Sequence[Names], changed: Names, is_enough: Callable[[Names], bool]) -> int:
    """Return the index of the first candidate that flips the outcome, together with those before it and `changed`."""
    low = 0
    high = len(candidates) - 1
    while low < high:
        middle = (low + high) // 2
        if is_enough(changed.union(*candidates[: middle + 1])):
            high = middle
        else:
            low = middle + 1
    return low


def _reachable(name: str, drags: Mapping[str, set[str]]) -> Names:
    """Return a package and all that it drags along, directly or through others."""
    reached = {name}
    to_visit = [name]
    while to_visit:
        new = drags[to_visit.pop()] - reached
        reached |= new
        to_visit += new
    return frozenset(reached)


def _unmet_elsewhere(name: str, home: ResolvedSet, other: ResolvedSet) -> set[str]:
    """Return what a package of one set needs and the other set lacks. A requirement broken in both binds nobody."""
    requirements = home.requires.get(name, ())
    return {need.name for need in requirements if _is_met(need, home) and not _is_met(need, other)}


def _is_met(requirement: Requirement, resolved: ResolvedSet) -> bool:
    """Return whether a set has a version that the requirement allows."""
    return requirement.name in resolved.versions and allows(requirement, resolved.versions[requirement.name])

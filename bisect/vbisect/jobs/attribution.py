"""Which of the differences between two environments makes them behave differently."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from vbisect.lab import Lab
from vbisect.model.environment import Environment, Request
from vbisect.model.findings import Culprit
from vbisect.model.matrix import PYTHON
from vbisect.model.repro import Repro
from vbisect.model.requirement import in_force, pin
from vbisect.outcomes.observation import Observation, alike
from vbisect.search.swaps import Names, Side, movers, moves, smallest_change


@dataclass(frozen=True)
class Attribution:
    culprits: tuple[Culprit, ...]
    proven: bool  # if not, the culprits are merely everything that differs
    moved: Names = frozenset()  # the culprits, and what they drag along


def differences(start: Environment, end: Environment) -> list[str]:
    def content(environment: Environment, name: str) -> tuple[object, ...]:
        # One release has another file for another Python.
        digest = environment.digests.get(name) if start.python == end.python else None
        return environment.packages.get(name), digest

    return sorted(name for name in start.packages | end.packages if content(start, name) != content(end, name))


def unproven(start: Environment, end: Environment, suspects: Sequence[str] = ()) -> Attribution:
    names = [PYTHON] * (start.python != end.python) + differences(start, end)
    names.sort(key=lambda name: name not in suspects)
    return Attribution(
        tuple(_culprit(name, start, end) for name in names), proven=len(names) == 1, moved=frozenset(names)
    )


def attribute(
    lab: Lab, repro: Repro, before: Observation, after: Observation, passes: int, suspects: Sequence[str] = ()
) -> Attribution:
    start, end = before.environment, after.environment
    assert start and end
    everything = unproven(start, end, suspects)
    if len(everything.culprits) <= 1:
        return everything
    if start.python != end.python:
        pins = tuple(
            pin(name, version) for name, version in start.packages.items() if name not in {w.name for w in start.wheels}
        )
        moved = lab.observe(
            Request(end.python, pins, wheels=start.wheels, exact=True), repro, passes, until_failure=True
        )
        if moved.environment and alike(moved, after):
            return Attribution((_culprit(PYTHON, start, end),), proven=True, moved=frozenset([PYTHON]))
        if not (moved.environment and alike(moved, before)):
            return everything
        start = moved.environment

    def flips(names: Names) -> bool:
        return alike(lab.observe(mix(start, end, names), repro, passes, until_failure=True), after)

    closures = moves_between(lab, start, end)
    found = smallest_change(closures, flips, suspects)
    culprits = []
    for move in found:
        leaders = sorted(movers(move, closures), key=lambda name: name not in suspects)
        cause = next(
            (s for s in suspects if s in closures and s not in leaders and (s in move or move <= closures[s])), ""
        )
        dragged = [_culprit(name, start, end) for name in sorted(move.difference(leaders, [cause]))]
        along = ", ".join(f"{each.name} {each.after or 'removed'}" for each in dragged)
        facts = {"comes_with": cause, "summary": along and f"which brings {along}"}
        culprits += [replace(_culprit(name, start, end), **facts) for name in leaders]
    return Attribution(tuple(culprits), proven=True, moved=frozenset().union(*found))


def moves_between(lab: Lab, start: Environment, end: Environment) -> dict[str, Names]:
    def side(environment: Environment) -> Side:
        declared = lab.declared(environment).items()
        return Side(environment.packages, {name: list(in_force(d.requires, end.python)) for name, d in declared})

    return moves(differences(start, end), side(start), side(end))


def mix(start: Environment, end: Environment, names: Iterable[str]) -> Environment:
    """`start`, with the named packages as they are in `end`."""
    names = set(names)
    homes = {name: end if name in names else start for name in sorted(start.packages | end.packages)}
    homes = {name: home for name, home in homes.items() if name in home.packages}
    return replace(
        start,
        packages={name: home.packages[name] for name, home in homes.items()},
        digests={name: home.digests[name] for name, home in homes.items()},
        wheels=tuple(wheel for name, home in homes.items() for wheel in home.wheels if wheel.name == name),
        built=tuple(name for name, home in homes.items() if name in home.built),
        mended=tuple(name for name, home in homes.items() if name in home.mended),
        forced=start.forced or end.forced,
        warnings=(),
    )


def _culprit(name: str, start: Environment, end: Environment) -> Culprit:
    if name == PYTHON:
        return Culprit(name, start.python.short_version, end.python.short_version)
    return Culprit(name, start.packages.get(name), end.packages.get(name))

"""Which of the differences between two environments makes them behave differently.

It is found by running mixtures of the two. A *move* is a package that changes, with all that must change with it.
*Suspects* are the packages that the caller expects to be at fault, such as the axis of a boundary: they are tried
first, and named first.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from vbisect.bisection.scanning import narrowed_culprit
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation, alike
from vbisect.model.environment import Environment
from vbisect.model.findings import Culprit
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import PYTHON
from vbisect.model.request import Request
from vbisect.model.requirement import in_force
from vbisect.search.swaps import Names, ResolvedSet, movers, moves, smallest_change, top_level


@dataclass(frozen=True)
class Attribution:
    """An attribution names the packages that are to blame for one change in behaviour."""

    culprits: tuple[Culprit, ...]
    proven: bool  # if not, the culprits are merely everything that differs
    moved: Names = frozenset()  # the culprits, and what they drag along


def unproven(start: Environment, end: Environment, suspects: Sequence[str] = ()) -> Attribution:
    """Return everything that differs as the culprits, with no run. That is a proof only if just one thing differs."""
    names = start.differences(end)
    if start.python != end.python:
        names = [PYTHON, *names]
    names.sort(key=lambda name: name not in suspects)

    # What vbisect added unasked is named only if it is a suspect, or if nothing else differs.
    added = start.added + end.added
    named = [name for name in names if name in suspects or name not in added]
    if not named:
        named = names
    culprits = tuple(_culprit(name, start, end) for name in named)
    return Attribution(culprits, proven=len(names) == 1, moved=frozenset(names))


def exact_culprits(probe: Probe, before: Observation, after: Observation, suspects: Sequence[str]) -> Attribution:
    """Return what `attribute` does, with each culprit that is no suspect narrowed to the release that changed it."""
    attribution = attribute(probe, before, after, suspects)
    start = before.environment
    end = after.environment
    assert start and end
    if not attribution.proven or start.python != end.python:
        return attribution

    base = start.with_packages_from(end, attribution.moved)
    culprits = []
    for culprit in attribution.culprits:
        if culprit.name in suspects:
            culprits.append(culprit)
        else:
            culprits.append(narrowed_culprit(probe, base, culprit, suspects))
    return dataclasses.replace(attribution, culprits=tuple(culprits))


def attribute(
    probe: Probe, before: Observation, after: Observation, suspects: Sequence[str] = (), likely: Collection[str] = ()
) -> Attribution:
    """Return the fewest changes that make the environment of `before` behave like that of `after`.

    The `likely` packages are tried early, but are otherwise like any other.
    """
    start = before.environment
    end = after.environment
    assert start and end
    everything = unproven(start, end, suspects)
    if len(everything.moved) <= 1:
        return everything

    if start.python != end.python:
        # Only environments of one Python can be mixed, so the old packages go onto the new Python first.
        on_new_python = probe.confirm(Request.exactly(end.python, start.from_index, start.wheels))
        if not on_new_python.environment:
            return everything
        if alike(on_new_python, after):
            return Attribution((_culprit(PYTHON, start, end),), proven=True, moved=frozenset([PYTHON]))
        if not alike(on_new_python, before):
            return everything
        start = on_new_python.environment

    moves_by_name = moves_between(probe, start, end)
    if suspects:  # what else the user has named is likelier to matter to the repro than what came with it
        likely = top_level(_resolved_set(probe, end, end.python)).difference(end.added)
    needed_moves = _needed_moves(probe, start, after, moves_by_name, suspects, likely)
    culprits = []
    for move in needed_moves:
        culprits += _culprits_of(move, moves_by_name, suspects, start, end)
    return Attribution(tuple(culprits), proven=True, moved=frozenset[str]().union(*needed_moves))


def moves_between(probe: Probe, start: Environment, end: Environment) -> dict[str, Names]:
    """Return, for each package that differs, all that must change with it for declared requirements to hold."""
    return moves(start.differences(end), _resolved_set(probe, start, end.python), _resolved_set(probe, end, end.python))


def _resolved_set(probe: Probe, environment: Environment, python: Interpreter) -> ResolvedSet:
    """Return an environment's packages, with the requirements that apply on a Python."""
    requires = {}
    for name, declared in probe.declared(environment).items():
        requires[name] = list(in_force(declared.requires, python))
    return ResolvedSet(environment.packages, requires)


def _needed_moves(
    probe: Probe,
    start: Environment,
    after: Observation,
    moves_by_name: Mapping[str, Names],
    suspects: Sequence[str],
    likely: Collection[str],
) -> list[Names]:
    """Run mixtures of two environments, and return the moves that it takes to make `start` behave like `after`."""
    end = after.environment
    assert end
    change_count = len(moves_by_name)
    tried: list[Names] = []

    def flips(names: Names) -> bool:
        """Return whether changing just these packages gives the behaviour of `after`."""
        steps_left = max(1, change_count.bit_length() - len(tried))
        probe.listener.phase(f"Narrowing {change_count} changes: about {steps_left} steps left")
        tried.append(names)
        mixture = probe.guided().confirm(start.with_packages_from(end, names), patient=False)
        return alike(mixture, after)

    needed_moves = smallest_change(moves_by_name, flips, suspects, likely)
    needed = frozenset[str]().union(*needed_moves)
    # Stored runs only led here. This call must see that the change is enough, and that its parts are not.
    for names in tried:
        if names <= needed:
            probe.confirm(start.with_packages_from(end, names), patient=False)
    return needed_moves


def _culprits_of(
    move: Names, moves_by_name: Mapping[str, Names], suspects: Sequence[str], start: Environment, end: Environment
) -> list[Culprit]:
    """Return a culprit for each package that makes a move, saying what it comes with and what it brings."""
    leaders = sorted(movers(move, moves_by_name), key=lambda name: name not in suspects)
    comes_with = ""
    for suspect in suspects:
        if suspect not in moves_by_name or suspect in leaders:
            continue
        if suspect in move or move <= moves_by_name[suspect]:  # either drags the other along
            comes_with = suspect
            break

    dragged = [_culprit(name, start, end) for name in sorted(move.difference(leaders, [comes_with]))]
    summary = ""
    if dragged:
        summary = "which brings " + ", ".join(f"{change.name} {change.after or 'removed'}" for change in dragged)
    return [replace(_culprit(name, start, end), comes_with=comes_with, summary=summary) for name in leaders]


def _culprit(name: str, start: Environment, end: Environment) -> Culprit:
    """Return how one package, or Python, changes from one environment to the other."""
    if name == PYTHON:
        return Culprit(name, start.python.short_version, end.python.short_version)
    return Culprit(name, start.packages.get(name), end.packages.get(name))

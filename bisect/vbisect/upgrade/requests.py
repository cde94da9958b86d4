"""The requests for environments that lie between the start of an upgrade and its target."""

from collections.abc import Mapping, Sequence

from packaging.version import Version

from vbisect.execution.probe import Probe
from vbisect.model.environment import Environment
from vbisect.model.request import Request
from vbisect.model.requirement import in_force


def dependents_of(probe: Probe, environment: Environment) -> dict[str, set[str]]:
    """Return, for each package of an environment, those that require it with no extra."""
    dependents: dict[str, set[str]] = {name: set() for name in environment.packages}
    for name, declared in probe.declared(environment).items():
        for need in in_force(declared.requires, environment.python):
            if need.name in dependents:
                dependents[need.name].add(name)
    return dependents


def request_like(probe: Probe, environment: Environment, wanted: Sequence[str]) -> Request:
    """Return the request for an environment's packages, of which those that nothing needs any more may go.

    `wanted` are the project's own requirements, whose ranges hold.
    """
    stated = [need for need in in_force(wanted, environment.python) if need.name in environment.from_index]
    dependents = dependents_of(probe, environment)
    roots = {name for name in environment.from_index if not dependents[name]}
    roots.update(need.name for need in stated)
    ranges = [f"{need.name}{need.specifier}" for need in stated if need.specifier]
    request = Request(environment.python, wheels=environment.wheels).under(environment.rules)
    return request.adding(sorted(roots), ranges).keeping(environment.from_index)


def at_most(versions: Mapping[str, str]) -> list[str]:
    """Return constraints that keep each package at its version or below."""
    return [f"{name}<={Version(version).public}" for name, version in versions.items()]


def at_least(versions: Mapping[str, str]) -> list[str]:
    """Return constraints that keep each package at its version or above."""
    return [f"{name}>={Version(version).public}" for name, version in versions.items()]

"""Small questions about requirement strings."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from vbisect.model.interpreter import Interpreter


@functools.cache
def parsed(text: str) -> Requirement:
    """The requirement with its name normalized. Callers share the result, so they must not change it."""
    requirement = Requirement(text)
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def in_force(texts: Iterable[str], python: Interpreter, extras: Iterable[str] = ()) -> Iterator[Requirement]:
    """The requirements whose markers hold."""
    environments = [{**python.markers, "extra": extra} for extra in ("", *extras)]
    return (each for each in map(parsed, texts) if any(holds(each, markers) for markers in environments))


def holds(requirement: Requirement, markers: dict[str, str]) -> bool:
    try:
        return requirement.marker is None or requirement.marker.evaluate(markers)
    except (UndefinedComparison, UndefinedEnvironmentName):
        return False


def exact_version(requirement: Requirement) -> str | None:
    pins = (spec.version for spec in requirement.specifier if spec.operator in ("==", "==="))
    return next((version for version in pins if not version.endswith("*")), None)


def allows(requirement: Requirement, version: str) -> bool:
    return requirement.specifier.contains(version, prereleases=True)


def pin(name: str, version: str, extras: Iterable[str] = ()) -> str:
    listed = ",".join(sorted(extras))
    return f"{name}[{listed}]=={version}" if listed else f"{name}=={version}"


def pins_of(versions: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(pin(name, version) for name, version in versions.items())


def without(names: Collection[str], texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(text for text in texts if parsed(text).name not in names)


def is_plain(text: str) -> bool:
    """Whether it is a requirement on a package of the index, and on no URL."""
    try:
        return not parsed(text).url
    except ValueError:
        return False

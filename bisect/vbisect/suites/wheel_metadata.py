"""A project's dependencies as its built wheel has them, whatever file or program wrote them down."""

from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from vbisect.model.environment import Wheel
from vbisect.model.interpreter import Interpreter
from vbisect.model.requirement import in_force


def dependencies_of_wheel(wheel: Wheel, python: Interpreter, extras: frozenset[str] = frozenset()) -> list[str]:
    """Return what a wheel requires on a Python with these extras. Their markers hold, and are left out."""
    from vbisect.index.metadata import read_wheel

    texts = []
    for stated in in_force(read_wheel(Path(wheel.path)).requires, python, extras):
        requirement = Requirement(str(stated))
        requirement.marker = None
        texts.append(str(requirement))
    return texts


def extras_of_wheel(wheel: Wheel, python: Interpreter) -> dict[str, list[str]]:
    """Return what each of a wheel's extras adds on a Python, by the extra's name."""
    from vbisect.index.metadata import read_wheel

    plain = dependencies_of_wheel(wheel, python)
    extras = {}
    for extra in map(canonicalize_name, read_wheel(Path(wheel.path)).extras):
        with_extra = dependencies_of_wheel(wheel, python, frozenset([extra]))
        extras[str(extra)] = [text for text in with_extra if text not in plain]
    return extras

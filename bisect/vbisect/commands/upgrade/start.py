"""What an upgrade starts from: a lock, or requirements that may be pinned."""

from pathlib import Path
from typing import NamedTuple, Protocol

from vbisect.commands.project import SetUp
from vbisect.execution.probe import Probe
from vbisect.model.environment import Environment


class Span(NamedTuple):
    """The two ends of an upgrade."""

    start: Environment
    target: Environment  # with everything as new as the project allows
    wanted: tuple[str, ...]  # the project's own requirements, less its pins
    notes: tuple[str, ...] = ()


class Draft(NamedTuple):
    """The files as they would be after an upgrade."""

    contents: dict[Path, bytes]
    environment: Environment  # what an install from them gets
    notes: tuple[str, ...] = ()
    refusal: str = ""  # why there is nothing to write, if so


class Start(Protocol):
    """Knows the versions that a project has now, and how to write down others."""

    name: str  # of its files, for people; empty if nothing is pinned

    def span(self, set_up: SetUp) -> Span:
        """Return the two ends of the upgrade under a set-up."""

    def draft(self, set_up: SetUp, span: Span, probe: Probe, reached: Environment) -> Draft:
        """Return the files that install an environment, as nearly as they can."""

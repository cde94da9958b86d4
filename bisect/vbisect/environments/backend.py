"""Who resolves, builds and installs: uv wherever it can, else virtualenv and pip."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from vbisect.environments.era import Era
from vbisect.model.environment import BackendName, BuildSettings, Environment, Hole
from vbisect.model.interpreter import Interpreter
from vbisect.system.confinement.jail import Jail
from vbisect.system.processes import Finished

if TYPE_CHECKING:
    from vbisect.environments.builds import Builder

_OLDEST_UV_PYTHON = (3, 6)


class Resolution(NamedTuple):
    """The versions that a resolver chose."""

    packages: dict[str, str]  # versions, by name
    forced: bool = False  # the request's pins had to override what other packages require
    mended: tuple[str, ...] = ()  # packages whose metadata uv cannot read as it is


class Backend(Protocol):
    """A tool that resolves, builds and installs."""

    is_relocatable: bool  # whether what it installs works in an environment at another path too

    def resolve(self, era: Era, builder: Builder) -> Resolution | Hole:
        """Return the versions that satisfy the era's request, or why there are none."""

    def build(self, era: Era, source: Path, output: Path) -> Finished:
        """Build a wheel into the folder `output` with the era's build tools, and return how the command ended."""

    def build_confined(self, python: Interpreter, source: Path, output: Path, tools: Path, jail: Jail) -> Finished:
        """Build a wheel in the sandbox with only the wheels in `tools`, and return how the command ended."""

    def create(self, python: Interpreter, root: Path) -> None:
        """Make an empty virtual environment at `root`."""

    def install(self, environment: Environment, name: str, wheel: Path, root: Path) -> Finished:
        """Install a package of the environment, alone, in the one at `root`. Return how the command ended."""


Backends = Mapping[BackendName, Backend]


def backend_for(python: Interpreter, settings: BuildSettings) -> BackendName:
    """Return the name of the backend to use with a Python."""
    # Asked to install for 2.7, uv picks the wrong ABI and exits 0.
    if python.series < _OLDEST_UV_PYTHON:
        return "virtualenv"
    return settings.backend

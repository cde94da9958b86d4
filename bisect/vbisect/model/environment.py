"""What is asked of a resolver, and what comes back."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

import msgspec

from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.outcome import Kind
from vbisect.model.release import BuildPolicy

Backend = Literal["uv", "virtualenv"]


class Wheel(msgspec.Struct, frozen=True):
    """A wheel that is not from an index: a candidate fix, a commit, or the user's own project."""

    name: str
    version: str
    path: str
    digest: str  # of what it was made from
    origin: str = ""  # how the user named it
    extras: tuple[str, ...] = ()


class Request(msgspec.Struct, frozen=True):
    python: Interpreter
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    cutoff: datetime | None = None  # other packages are resolved as of then; None is today
    undated: tuple[str, ...] = ()  # exempt from the cutoff, as exact pins are
    forced: tuple[str, ...] = ()  # pins that win over declared requirements, if they must
    preferred: dict[str, str] = {}  # versions to keep wherever they are allowed
    wheels: tuple[Wheel, ...] = ()
    exact: bool = False  # install the requirements and nothing else


class Environment(msgspec.Struct, frozen=True):
    """A resolved set."""

    python: Interpreter
    packages: dict[str, str]
    digests: dict[str, str]  # two indexes may serve different files under one version
    backend: Backend = "uv"
    wheels: tuple[Wheel, ...] = ()
    built: tuple[str, ...] = ()  # packages that come from source
    mended: tuple[str, ...] = ()  # packages whose metadata uv cannot read as it is
    forced: bool = False
    warnings: tuple[str, ...] = ()
    tree: str = ""  # a built checkout for the repro to run in

    @property
    def packages_key(self) -> str:
        return fingerprint(self.python.identity, self.backend, self.packages, self.digests)

    @property
    def key(self) -> str:
        return fingerprint(self.packages_key, self.tree) if self.tree else self.packages_key


class Hole(msgspec.Struct, frozen=True):
    """Why a cell has no environment to run in."""

    kind: Kind
    reason: str
    lasting: bool = True  # a failed build may succeed once a compiler is installed


class BuildSettings(msgspec.Struct, frozen=True):
    policy: BuildPolicy = BuildPolicy()
    variables: dict[str, str] = {}
    timeout: float = 600
    backend: Backend = "uv"


class Unavailable(Exception):
    """Carries a hole out of the depths of resolving or building."""

    def __init__(self, hole: Hole) -> None:
        super().__init__(hole)
        self.hole = hole

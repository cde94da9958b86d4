"""An environment is a resolved set of packages, and a hole is the reason why a cell has none."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal

import msgspec

from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.outcome import Kind
from vbisect.model.release import BuildPolicy
from vbisect.model.rules import Rules

BackendName = Literal["uv", "virtualenv"]


class Wheel(msgspec.Struct, frozen=True):
    """This is a wheel that is not from an index: a candidate fix, a commit, or the user's own project."""

    name: str
    version: str
    path: str  # the .whl file
    digest: str  # a hash of what it was made from
    origin: str = ""  # how the user named it
    extras: tuple[str, ...] = ()  # the extras to install it with
    rules: Rules = Rules()  # the rules that its own sources lay down
    overrides: bool = False  # whether it stands for its name, whatever version or URL others ask for
    is_virtual: bool = False  # whether it has only requirements, and no code


class Environment(msgspec.Struct, frozen=True):
    """An environment is a Python with the exact packages that a resolver chose for it."""

    python: Interpreter
    packages: dict[str, str]  # the version of each package, by normalized name
    digests: dict[str, str]  # a hash of each package's file, since two indexes may differ under one version
    backend: BackendName = "uv"  # the tool that installs it
    wheels: tuple[Wheel, ...] = ()  # the packages that come from no index
    built: tuple[str, ...] = ()  # names of the packages that are built from source
    mended: tuple[str, ...] = ()  # names of the packages whose metadata uv cannot read as it is
    forced: bool = False  # whether declared requirements were overridden to get it
    warnings: tuple[str, ...] = ()  # what the user should know about its resolution
    added: tuple[str, ...] = ()  # names of the packages that vbisect added unasked
    ambiguous: tuple[str, ...] = ()  # names for which `==` would take a local build of their version instead
    tree: str = ""  # the path of a built checkout for the repro to run in, if any
    rules: Rules = Rules()  # the rules that it was resolved under

    @property
    def packages_key(self) -> str:
        """Return a cache key for the Python and the packages, whatever checkout the repro runs in."""
        return fingerprint(self.python.identity, self.backend, self.packages, self.digests)

    @property
    def key(self) -> str:
        """Return a cache key for all that a run in it depends on."""
        if self.tree:
            return fingerprint(self.packages_key, self.tree)
        return self.packages_key

    @property
    def takes_pip(self) -> bool:
        """Return whether a user who installs it by hand needs pip, because uv cannot do it."""
        return self.backend != "uv" or bool(self.mended)

    @property
    def from_index(self) -> dict[str, str]:
        """Return the version of each package that comes from an index, by name."""
        local = {wheel.name for wheel in self.wheels}
        return {name: version for name, version in self.packages.items() if name not in local}

    def pin(self, name: str) -> str:
        """Return the requirement that installs exactly this environment's version of a package."""
        version = self.packages[name]
        if name in self.ambiguous:
            return f"{name}==={version}"
        return f"{name}=={version}"

    def differences(self, other: Environment) -> list[str]:
        """Return the sorted names of the packages whose version or file differs, or that only one side has."""
        # One release has another file for another Python, so then only the versions count.
        compares_files = self.python == other.python
        names = []
        for name in sorted(self.packages | other.packages):
            version_differs = self.packages.get(name) != other.packages.get(name)
            file_differs = compares_files and self.digests.get(name) != other.digests.get(name)
            if version_differs or file_differs:
                names.append(name)
        return names

    def with_packages_from(self, other: Environment, names: Iterable[str]) -> Environment:
        """Return this environment with the named packages as they are in the other. Those that it lacks are removed."""
        from_other = set(names)
        origins: dict[str, Environment] = {}  # the environment that each package is taken from
        wheels: list[Wheel] = []
        for name in sorted(self.packages | other.packages):
            origin = self
            if name in from_other:
                origin = other
            if name in origin.packages:
                origins[name] = origin
                wheels += [wheel for wheel in origin.wheels if wheel.name == name]
        return msgspec.structs.replace(
            self,
            packages={name: origin.packages[name] for name, origin in origins.items()},
            digests={name: origin.digests[name] for name, origin in origins.items()},
            wheels=tuple(wheels),
            built=tuple(name for name, origin in origins.items() if name in origin.built),
            mended=tuple(name for name, origin in origins.items() if name in origin.mended),
            added=tuple(name for name, origin in origins.items() if name in origin.added),
            ambiguous=tuple(name for name, origin in origins.items() if name in origin.ambiguous),
            forced=self.forced or other.forced,
            warnings=(),
        )

    def with_wheel(self, wheel: Wheel) -> Environment:
        """Return this environment with the wheel in place of the one of its name."""
        others = [other for other in self.wheels if other.name != wheel.name]
        return msgspec.structs.replace(
            self,
            packages=self.packages | {wheel.name: wheel.version},
            digests=self.digests | {wheel.name: wheel.digest},
            wheels=(wheel, *others),
        )

    def with_missing_from(self, other: Environment) -> Environment:
        """Return this environment with the packages added that only the other has."""
        return self.with_packages_from(other, other.packages.keys() - self.packages.keys())


class Hole(msgspec.Struct, frozen=True):
    """A hole says why a cell has no environment to run in."""

    kind: Kind  # such as "conflict" or "uninstallable"
    reason: str  # the explanation for the user

    # uv and pip name the packages behind a failure only in their prose, which the reason quotes.
    def mentions(self, name: str) -> bool:
        """Return whether the resolver's words have this name anywhere, even as part of another."""
        return name in self.reason

    def packages_named(self) -> set[str]:
        """Return the words in which the resolver may name packages: `lib` is one in "app depends on lib>=2"."""
        return set(re.findall(r"[\w.-]+(?=[=<>\[ ])", self.reason))


class BuildSettings(msgspec.Struct, frozen=True):
    """These settings say which releases are built from source, and how."""

    policy: BuildPolicy = BuildPolicy()
    variables: dict[str, str] = {}  # environment variables for the build
    timeout: float = 600  # seconds for one build
    backend: BackendName = "uv"
    sandbox: bool = False  # whether builds run in the sandbox

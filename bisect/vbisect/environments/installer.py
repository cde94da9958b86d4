"""Installing one wheel, as the installer would in any environment, and setting its files apart."""

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from vbisect.environments import integrity, tidying, uv_errors
from vbisect.environments.backend import Backends
from vbisect.environments.builds import Builder
from vbisect.environments.distributions import Distribution, distribution_in
from vbisect.environments.package_store import Contents, encoded
from vbisect.environments.refusals import refused_file
from vbisect.environments.standing_venv import StandingVenv
from vbisect.errors import MachineError
from vbisect.model.environment import Environment, Hole
from vbisect.model.fingerprint import fingerprint
from vbisect.system.cache import Cache, remove_tree
from vbisect.system.threads import FILE_BY_FILE
from vbisect.system.uv import Uv

# What uv and pip print when a cached or downloaded file is missing or cut short.
_DAMAGED = re.compile(r"No such file|Failed to extract|[Zz]ip")


class _DamagedFile(MachineError):
    """The install failed on a file that is worth fetching again."""


class _Installed(NamedTuple):
    """The outcome of an install that the installer called a success."""

    contents: Contents
    gaps: str  # a cache key for the files that the package lists and lacks, or "" if there are none
    is_modified: bool  # it got files from uv's cache that something had written to


class Installer:
    """Installs wheels, and checks that what arrived is whole and is what was asked for."""

    def __init__(self, backends: Backends, builder: Builder, uv: Uv, cache: Cache) -> None:
        self._backends = backends
        self._builder = builder
        self._uv = uv
        self._cache = cache

    def wheel(self, environment: Environment, name: str) -> Path | Hole:
        """Return a package of the environment as a local wheel, or why it cannot be had."""
        for wheel in environment.wheels:
            if wheel.name == name:
                return Path(wheel.path)
        return self._builder.wheel(name, environment.packages[name], environment.python)

    def install(
        self, environment: Environment, name: str, wheel: Path, venv: StandingVenv, tree: Path
    ) -> Contents | Hole:
        """Install a package of the environment in an empty one, and move its files to the new folder `tree`.

        Return what they are, or why that cannot be done. uv trusts its cache, from which a cleaner may have taken
        files. So what looks damaged is fetched again.
        """
        try:
            first = self._attempt(environment, name, wheel, venv, tree)
            if isinstance(first, _Installed) and self._is_sound(first):
                return first.contents
        except (FileNotFoundError, _DamagedFile):
            pass
        return self._reinstall(environment, name, venv, tree)

    def forget(self, name: str) -> None:
        """Drop a package from uv's cache, whose copy of it is damaged or modified."""
        result = self._uv("cache", "clean", name)
        if result.status:
            raise uv_errors.fault(result.output, "clean uv's cache")

    def _is_sound(self, installed: _Installed) -> bool:
        """Return whether an install is as the wheel has it. Gaps whose key is in the cache are the wheel's own."""
        if installed.is_modified:
            return False
        return not installed.gaps or bool(self._cache.recall(installed.gaps, bool))

    def _reinstall(self, environment: Environment, name: str, venv: StandingVenv, tree: Path) -> Contents | Hole:
        """Install again from a fresh copy of the wheel, and return the final outcome."""
        self.forget(name)
        self._builder.drop_downloads(environment, [name])
        remove_tree(tree)
        wheel = self.wheel(environment, name)
        if isinstance(wheel, Hole):
            return wheel
        installed = self._attempt(environment, name, wheel, venv, tree)
        if isinstance(installed, Hole):
            return installed
        if installed.is_modified:
            raise keeps_changing_error()
        if installed.gaps:  # files that a fresh copy lacks too are missing from the wheel itself
            self._cache.remember(installed.gaps, True)
        return installed.contents

    def _attempt(
        self, environment: Environment, name: str, wheel: Path, venv: StandingVenv, tree: Path
    ) -> _Installed | Hole:
        """Install once, and return what came of it, or why the installer refuses the wheel."""
        result = self._backends[environment.backend].install(environment, name, wheel, venv.root)
        _set_apart(venv, tree)
        if result.status:
            if reason := refused_file(result):
                return Hole("uninstallable", reason)
            fault = uv_errors.fault(result.output, "install")
            if _DAMAGED.search(result.output):
                raise _DamagedFile(fault.message, fault.hint)
            raise fault

        distribution = distribution_in(tree)
        _check_version(distribution, name, environment.packages[name])
        # METADATA is stamped last, and no run starts before that: a wheel with a stamped one has been in use.
        metadata = os.path.join(distribution.info, "METADATA")
        with FILE_BY_FILE, self._cache.lock("seal"):  # as other versions that share the cache spell it
            found = integrity.statuses(str(tree))
            is_modified = found[metadata].st_mtime == integrity.STAMP_TIME and _has_unstamped_shared_file(found)
            manifest: integrity.Manifest = {}
            if not is_modified:
                manifest = integrity.stamp_tree(str(tree), found, last=metadata)
        contents = Contents(name, distribution.modules, distribution.commands, encoded(manifest))
        missing = distribution.files - found.keys() - venv.manifest.keys()
        return _Installed(contents, _gaps_key(distribution, missing), is_modified)


def keeps_changing_error() -> MachineError:
    """Return the error for a package that was already modified each time that it was installed."""
    return MachineError("something keeps writing to the cached packages", "run `vbisect cache clean`")


def _set_apart(venv: StandingVenv, tree: Path) -> None:
    """Move all that was installed in an empty environment to the new folder `tree`, which leaves it empty again."""
    empty = tidying.examine(str(venv.root), venv.manifest)
    tidying.keep_bytecode(tidying.added_files([empty]), [empty])  # pip runs the environment's Python
    tree.mkdir(parents=True)
    for path in empty.changes.added:
        if path in venv.manifest or not os.path.lexists(venv.root / path):  # it may have moved with its folder
            continue
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        os.rename(venv.root / path, tree / path)
    tidying.remove_additions(empty)


def _has_unstamped_shared_file(found: dict[str, os.stat_result]) -> bool:
    """Return whether any of these files has other hard links, and lacks the fixed time."""
    for status in found.values():
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and status.st_mtime != integrity.STAMP_TIME:
            return True
    return False


def _gaps_key(distribution: Distribution, missing: set[str]) -> str:
    """Return a cache key for the files that a package lacks, bytecode aside, or "" if there are none."""
    gaps = sorted(path for path in missing if not path.endswith(".pyc"))
    if not gaps:
        return ""
    return "gaps-" + fingerprint(distribution.info, ascii(gaps))


def _check_version(distribution: Distribution, name: str, version: str) -> None:
    """Raise unless the installed package is the one that was asked for."""
    actual = Version(distribution.version.replace("_", "+")).public
    wanted = Version(version).public
    if distribution.name != name or Version(actual) != Version(wanted):
        raise MachineError(f"asked for {name} {wanted}, but {distribution.name} {actual} was installed")

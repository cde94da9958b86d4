"""Copies of installed packages, from the store or else from the installer."""

import contextlib
import os
import shutil
import stat
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from vbisect.environments import bytecode, integrity
from vbisect.environments.backend import Backends
from vbisect.environments.installer import Installer, keeps_changing_error
from vbisect.environments.package_store import PackageCopy, PackageStore, tree_in
from vbisect.environments.standing_venv import StandingVenv, StandingVenvs
from vbisect.environments.tidying import bytecode_folders
from vbisect.model.environment import Environment, Hole
from vbisect.model.fingerprint import fingerprint
from vbisect.system.cache import Cache, remove_tree
from vbisect.system.threads import FILE_BY_FILE, cores, parallel
from vbisect.system.uv import uv_version

_TINY_WHEEL = 50_000  # bytes


class PackageSupply:
    """Provides a copy of each package of an environment, and takes it back."""

    def __init__(self, installer: Installer, venvs: StandingVenvs, backends: Backends, cache: Cache) -> None:
        self._installer = installer
        self._venvs = venvs
        self._backends = backends
        self._cache = cache
        self._store = PackageStore(cache)
        self._uv_version = uv_version()
        self._install_slots = threading.Semaphore(cores())
        self._tiny_install = threading.Lock()
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)  # by the wheel's key
        self._holes: dict[str, Hole] = {}  # likewise
        self._unclaimed: set[str] = set()  # the keys of wheels that were installed for the first time
        self._sound: set[str] = set()  # the serials of the copies that this process has made or checked

    def prepare(self, environment: Environment) -> Hole | None:
        """Fetch and install the packages of which there is no copy yet. Return why one cannot be had, if that is so."""
        keys = {name: self._key(environment, name) for name in environment.packages}
        lacking = [name for name, key in keys.items() if not self._store.has_had(key)]
        for hole in parallel(lambda name: self._prepare_one(environment, name, keys[name]), lacking):
            if hole:
                return hole
        return None

    def claim_installs(self, environment: Environment) -> bool:
        """Return whether some wheel had to be installed for this environment. Each install counts once."""
        keys = self._unclaimed & {self._key(environment, name) for name in environment.packages}
        self._unclaimed -= keys
        return bool(keys)

    def take(self, environment: Environment, name: str, venv: StandingVenv, *, is_private: bool) -> PackageCopy | Hole:
        """Return a copy of a package for a run in `venv`, or why there is none.

        A private one shares no file, and is checked beforehand. So any change to it is that run's own.
        """
        for _ in range(3):
            copy = self._take_unchecked(environment, name, venv, is_private=is_private)
            if isinstance(copy, Hole) or not is_private:
                return copy
            if not integrity.changes(copy.tree, copy.manifest).altered:
                return copy
            remove_tree(copy.folder)
        raise keeps_changing_error()

    def is_known_to_be_sound(self, copy: PackageCopy) -> bool:
        """Return whether this process has seen a copy to be whole. Any other may have been damaged at rest."""
        return copy.contents.serial in self._sound

    def note_as_sound(self, copy: PackageCopy) -> None:
        """Remember that a copy is as its manifest says."""
        self._sound.add(copy.contents.serial)

    def give_back(self, copy: PackageCopy) -> None:
        """Keep a copy for other runs."""
        self._store.put(copy)

    def save_bytecode(
        self, environment: Environment, copy: PackageCopy, compiled: list[str], *, is_private: bool
    ) -> None:
        """Record a copy's new bytecode, and offer it to other copies and to releases that have the same source."""
        copy.save()
        if not is_private:
            bytecode.add_to_store(self._bytecode_store(environment), copy.tree, compiled)

    def discard(self, copy: PackageCopy, *, is_private: bool) -> None:
        """Remove a copy that was written to, and all that shares its files."""
        remove_tree(copy.folder)
        if not is_private:
            self._installer.forget(copy.contents.name)
            self._store.remove_copies(copy.key)

    def _take_unchecked(
        self, environment: Environment, name: str, venv: StandingVenv, *, is_private: bool
    ) -> PackageCopy | Hole:
        """Return a copy from the store, or else a new one, or why there is none."""
        place = ""
        if not self._backends[environment.backend].is_relocatable:
            place = str(venv.root)
        key = self._key(environment, name, place, is_private=is_private)
        folder = venv.folder / f"package-{fingerprint(name)[:8]}"
        copy = self._store.take(key, folder) or self._install(environment, name, key, folder, venv)
        if isinstance(copy, PackageCopy) and copy.contents.is_new:
            with FILE_BY_FILE:
                self._add_bytecode(environment, copy)
                if is_private:
                    _replace_links_with_copies(copy)
            copy.contents.is_new = False
            copy.save()
        return copy

    def _key(self, environment: Environment, name: str, place: str = "", *, is_private: bool = False) -> str:
        """Return the key of a wheel as it is installed. `place` is the environment that its scripts name, if any."""
        python = environment.python
        wheel = (name, environment.packages[name], environment.digests[name])
        return fingerprint(
            python.path, python.identity, environment.backend, self._uv_version, wheel, place, is_private
        )

    def _prepare_one(self, environment: Environment, name: str, key: str) -> Hole | None:
        """Fetch a package, and put a copy in the store if that can be made ahead. Return why not, if it fails."""
        with self._locks[key]:
            if key in self._holes or self._store.has_had(key):
                return self._holes.get(key)
            wheel = self._installer.wheel(environment, name)
            if isinstance(wheel, Hole):
                return wheel
            if not self._backends[environment.backend].is_relocatable:
                return None
            with self._cache.scratch() as scratch:
                copy = self._install(environment, name, key, scratch / "package", None)
                if isinstance(copy, Hole):
                    self._holes[key] = copy
                    return copy
                self._store.put(copy)
        return None

    def _install(
        self, environment: Environment, name: str, key: str, folder: Path, own_venv: StandingVenv | None
    ) -> PackageCopy | Hole:
        """Return a new copy of a package in `folder`, or why there is none. `own_venv` is where it will run."""
        wheel = self._installer.wheel(environment, name)
        if isinstance(wheel, Hole):
            return wheel
        with self._venv_to_install_in(environment, wheel, own_venv) as venv:
            contents = self._installer.install(environment, name, wheel, venv, tree_in(folder))
        if isinstance(contents, Hole):
            remove_tree(folder)
            return contents
        if not self._store.has_had(key):
            self._unclaimed.add(self._key(environment, name))
        copy = PackageCopy(key, folder, contents)
        copy.save()
        self.note_as_sound(copy)
        return copy

    @contextlib.contextmanager
    def _venv_to_install_in(
        self, environment: Environment, wheel: Path, own_venv: StandingVenv | None
    ) -> Iterator[StandingVenv]:
        """Yield an empty environment for the installer."""
        if own_venv and not self._backends[environment.backend].is_relocatable:
            yield own_venv
            return
        # uv questions the interpreter of every environment that is new to it, which takes longer than a small
        # install. So a few are kept for installing alone, and tiny wheels wait for each other rather than need more.
        with contextlib.ExitStack() as exits:
            if wheel.stat().st_size < _TINY_WHEEL:
                exits.enter_context(self._tiny_install)
            exits.enter_context(self._install_slots)
            yield exits.enter_context(self._venvs.acquire(environment, "install"))

    def _add_bytecode(self, environment: Environment, copy: PackageCopy) -> None:
        """Link in the bytecode that other runs have compiled. The later this is done, the more there is."""
        linked = bytecode.link_in(self._bytecode_store(environment), copy.tree, copy.contents.modules, copy.manifest)
        for folder in bytecode_folders(linked):
            integrity.take_in(copy.tree, folder, copy.manifest)

    def _bytecode_store(self, environment: Environment) -> Path:
        """Return the folder with the bytecode that all packages for this Python share."""
        return self._cache.bytecode / fingerprint(environment.python.identity)


def _replace_links_with_copies(copy: PackageCopy) -> None:
    """Give a copy of a package files of its own, in place of those that it shares through hard links."""
    temporary_file = copy.folder / "file"
    manifest = copy.manifest
    for path, (mode, _) in manifest.items():
        file = os.path.join(copy.tree, path)
        if stat.S_ISREG(mode) and os.lstat(file).st_nlink > 1:
            shutil.copy2(file, temporary_file)
            os.replace(temporary_file, file)
    for path, (mode, _) in manifest.items():
        if stat.S_ISDIR(mode):
            integrity.stamp(copy.tree, path)

"""Environments for runs: installed packages are moved into an empty one, and checked when they come out."""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from vbisect.environments import tidying
from vbisect.environments.backend import Backends
from vbisect.environments.distributions import site_packages
from vbisect.environments.installer import Installer
from vbisect.environments.package_store import PackageCopy
from vbisect.environments.package_supply import PackageSupply
from vbisect.environments.placement import Move, move_back, move_in
from vbisect.environments.standing_venv import StandingVenv, StandingVenvs
from vbisect.model.environment import Environment, Hole
from vbisect.system.cache import Cache, remove_tree
from vbisect.system.threads import FILE_BY_FILE


@dataclass
class VenvLease:
    """An environment that one run has to itself."""

    root: Path
    packages: dict[str, PackageCopy]  # by name
    built: bool  # some wheel had to be installed for it
    is_private: bool  # it shares no file with any other
    is_exposed: bool = True  # its holder clears this if nothing can write to its real files, which spares a check
    uppers: list[Path] = field(default_factory=list)  # what its runs wrote to overlays on it
    modified: bool = False  # whether its files were changed; known once the lease has ended
    compiled: bool = False  # whether the run left new bytecode; likewise

    @functools.cached_property
    def site(self) -> Path:
        """Return its site-packages folder."""
        return site_packages(self.root)

    def modules(self, name: str) -> list[str]:
        """Return the top-level import names of a package, which has none if it is not installed."""
        if name in self.packages:
            return self.packages[name].contents.modules
        return []

    def commands(self, name: str) -> list[str]:
        """Return the executables of a package, which has none if it is not installed."""
        if name in self.packages:
            return self.packages[name].contents.commands
        return []

    def keep_writes(self, upper: Path) -> None:
        """Take over the upper folder of an overlay that lay on the environment, for the bytecode in it."""
        kept = self.root.with_name(f"upper-{len(self.uppers)}")
        os.rename(upper, kept)
        self.uppers.append(kept)


class VenvPool:
    """Hands out virtual environments, each with just the packages of a resolved set."""

    def __init__(self, installer: Installer, backends: Backends, cache: Cache) -> None:
        self._backends = backends
        self._venvs = StandingVenvs(backends, cache)
        self._supply = PackageSupply(installer, self._venvs, backends, cache)

    def prepare(self, environment: Environment) -> Hole | None:
        """Do ahead of a run what takes time: download, build and unpack. Return why that fails, if it does."""
        return self._supply.prepare(environment)

    @contextlib.contextmanager
    def acquire(self, environment: Environment, *, is_private: bool = False) -> Iterator[VenvLease | Hole]:
        """Yield the environment, or why it cannot be installed. A private one shares no file with any other."""
        with self._venvs.acquire(environment, "run") as venv:
            copies = self._take_packages(environment, venv, is_private=is_private)
            if isinstance(copies, Hole):
                yield copies
                return
            root = self._root_for(environment, venv)
            moves = []
            if root != venv.root:
                os.rename(venv.root, root)
                moves.append(Move(str(venv.root), str(root)))
            for copy in copies:
                moves += move_in(copy.tree, str(root))

            packages = {copy.contents.name: copy for copy in copies}
            lease = VenvLease(root, packages, built=self._supply.claim_installs(environment), is_private=is_private)
            yield lease

            move_back(moves)
            self._put_away(environment, venv, lease)

    def _take_packages(
        self, environment: Environment, venv: StandingVenv, *, is_private: bool
    ) -> list[PackageCopy] | Hole:
        """Return a copy of each package in the order to move them in, or why one cannot be had.

        Where two have a file of the same path, that of the last by name counts, as if it had been installed last.
        """
        copies: list[PackageCopy] = []
        for name in sorted(environment.packages, reverse=True):
            copy = self._supply.take(environment, name, venv, is_private=is_private)
            if isinstance(copy, Hole):
                for taken in copies:
                    self._supply.give_back(taken)
                return copy
            copies.append(copy)
        return copies

    def _root_for(self, environment: Environment, venv: StandingVenv) -> Path:
        """Return the path that an environment has during its run.

        It differs from cell to cell where it can, since a tool's own cache may know a file by its path and time.
        """
        if self._backends[environment.backend].is_relocatable:
            return venv.folder / environment.packages_key[:8]
        return venv.root

    def _put_away(self, environment: Environment, venv: StandingVenv, lease: VenvLease) -> None:
        """Give back the packages that are unchanged, discard the others, and note in the lease what the run did."""
        with FILE_BY_FILE:
            trees = self._tidy(venv, lease)
        for name, copy in lease.packages.items():
            tree = trees.get(name)
            if tree and tree.changes.altered:
                self._supply.discard(copy, is_private=lease.is_private)
                continue
            if tree and tree.compiled:
                lease.compiled = True
                self._supply.save_bytecode(environment, copy, tree.compiled, is_private=lease.is_private)
            self._supply.note_as_sound(copy)
            self._supply.give_back(copy)
        for upper in lease.uppers:
            remove_tree(upper)

    def _tidy(self, venv: StandingVenv, lease: VenvLease) -> dict[str, tidying.Tree]:
        """Keep a run's bytecode and remove its other additions. Return the packages that needed a look, by name."""
        overlaid_bytecode: dict[str, str] = {}
        for upper in lease.uppers:
            overlaid_bytecode |= tidying.bytecode_in(upper)
        trees = {}
        for name, copy in lease.packages.items():
            if lease.is_exposed or not self._supply.is_known_to_be_sound(copy):
                trees[name] = tidying.examine(copy.tree, copy.manifest)
            elif overlaid_bytecode:
                trees[name] = tidying.untouched(copy.tree, copy.manifest)
        all_trees = [tidying.examine(str(venv.root), venv.manifest), *trees.values()]

        lease.modified = any(tree.changes.altered for tree in all_trees)
        if not lease.modified:  # or else it may come from a source that the run wrote
            tidying.keep_bytecode(overlaid_bytecode | tidying.added_files(all_trees), all_trees)
        for tree in all_trees:
            if not tree.changes.altered:
                tidying.remove_additions(tree)
        return trees

"""Runs on this machine: each in a sound environment, and with nothing standing in for a package under test."""

import contextlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vbisect.environments.bytecode import compile_library, compile_sources, uncompiled
from vbisect.environments.venv_pool import VenvLease, VenvPool
from vbisect.execution.runs import imports
from vbisect.execution.runs.execute import execute, list_imports
from vbisect.execution.runs.gdb import native_frames
from vbisect.execution.runs.imports import Loaded
from vbisect.execution.runs.isolation import Isolation
from vbisect.execution.runs.launch import Launch, modules_under_test, prepare
from vbisect.execution.runs.shadows import NEVER_UNDER_TEST, import_roots
from vbisect.model.environment import Environment, Hole
from vbisect.model.repro import Repro, Run
from vbisect.system.cache import Cache
from vbisect.system.processes import Processes
from vbisect.system.variables import executables

_LONGEST_LISTING_SECONDS = 30  # imports come early, so a slow repro need not run to its end for them
_WORTH_COMPILING_SECONDS = 0.15


class Execution(NamedTuple):
    """A run that counts, and what it took to get one."""

    run: Run
    attempts: int  # a run that modified its environment, or imported a checkout, is made again
    built: int  # environments that had to be installed for it


@dataclass
class _Imports:
    """What is known of one repro's imports."""

    used: set[str] = field(default_factory=set)  # the subjects that were seen to come from the cell
    foreign: dict[str, str] = field(default_factory=dict)  # the modules that came from elsewhere, and from where
    listed: set[object] = field(default_factory=set)  # the occasions on which they were listed


class Executor:
    """Makes runs, and learns from each what the next ones need."""

    def __init__(
        self, venv_pool: VenvPool, isolation: Isolation, processes: Processes, cache: Cache, width: int
    ) -> None:
        self._venv_pool = venv_pool
        self._isolation = isolation
        self._processes = processes
        self._cache = cache
        self._slots = threading.Semaphore(width)
        self._writers: set[str] = set()  # repros that write into their environment
        self._checkouts: set[str] = set()  # the user's folders that runs were seen to import a package under test from
        self._sources: set[str] = set()  # the files within site-packages that runs in the sandbox imported
        self._imports: dict[str, _Imports] = {}

    def prepare(self, environment: Environment) -> Hole | None:
        """Do what can be done ahead of a run. Return why the environment cannot be had, if that shows."""
        compile_library(environment.python, self._processes, self._cache)
        return self._venv_pool.prepare(environment)

    def run(self, environment: Environment, repro: Repro) -> Execution | Hole:
        """Return a run of the repro, or why the environment cannot be had."""
        attempts = 0
        built = 0
        is_private = False
        while True:
            is_private = is_private or self._needs_private_files(repro)
            checkouts = set(self._checkouts)
            with self._acquire(environment, repro, is_private) as lease:
                if isinstance(lease, Hole):
                    return lease
                run = self._attempt(environment, repro, lease)
            attempts += 1
            if lease.built:
                built += 1
            if lease.modified and not is_private:  # the writer may have been a run next door, so this proves nothing
                is_private = True
                continue
            if lease.modified:
                self._writers.add(repro.key)
            if run is None or self._checkouts != checkouts:
                continue
            if run.usage and not repro.sandbox:
                run = replace(run, usage=replace(run.usage, compiled=lease.compiled or lease.modified))
            return Execution(run, attempts, built)

    def native_frames(self, environment: Environment, repro: Repro) -> tuple[str, ...]:
        """Return the native frames of a crash, from a run under gdb."""
        with self._acquire(environment, repro, self._needs_private_files(repro)) as lease:
            if isinstance(lease, Hole):
                return ()
            with self._launch(environment, repro, lease) as launch:
                return native_frames(repro, launch, self._processes)

    def _needs_private_files(self, repro: Repro) -> bool:
        """Return whether the repro must be able to write to the real files of its environment."""
        return repro.key in self._writers or self._isolation.uses_copies(repro)

    @contextlib.contextmanager
    def _acquire(self, environment: Environment, repro: Repro, is_private: bool) -> Iterator[VenvLease | Hole]:
        """Yield the environment, once it is this run's turn."""
        if hole := self.prepare(environment):
            yield hole
            return
        with self._slots, self._venv_pool.acquire(environment, is_private=is_private) as lease:
            if isinstance(lease, VenvLease):
                lease.is_exposed = is_private or not self._isolation.protects_cells(repro)
            yield lease

    @contextlib.contextmanager
    def _launch(self, environment: Environment, repro: Repro, lease: VenvLease) -> Iterator[Launch]:
        """Yield the launch of one run, in a workspace that lasts as long as the block."""
        roots = import_roots(repro) | self._checkouts
        with self._isolation.workspace(repro, lease.root, environment.tree, is_private=lease.is_private) as workspace:
            yield prepare(repro, lease, environment, workspace, roots, self._isolation.search_paths, self._cache.root)
            if workspace.cell_upper:
                lease.keep_writes(workspace.cell_upper)

    def _attempt(self, environment: Environment, repro: Repro, lease: VenvLease) -> Run | None:
        """Return one run, or None if it must be made again in a copy of the folder."""
        known = self._imports.setdefault(repro.key, _Imports())
        precompiled = set(self._sources)
        if repro.sandbox:  # where a run cannot keep its bytecode
            self._compile(_uncompiled(precompiled, lease), environment, lease)

        with self._launch(environment, repro, lease) as launch:
            watched = {}
            for name in _subjects(repro, lease) - known.used:
                watched[name] = imports.watch(_entry_files(name, lease), lease.root, launch.workspace.cell_upper)
            run, loaded, needs_a_copy = execute(repro, launch, self._processes)
            if loaded is not None:
                self._learn(known, loaded, repro, lease, environment, launch)
            known.used.update(name for name, files in watched.items() if imports.was_read(files))
        if needs_a_copy:
            self._isolation.use_copies(repro)
            return None

        is_in_doubt = loaded is None and bool(_subjects(repro, lease) - known.used)
        occasion = _occasion_to_list(environment, repro, run, is_in_doubt=is_in_doubt)
        if occasion is not None and occasion not in known.listed:
            self._list_imports(known, environment, repro, lease, run)
            known.listed.add(occasion)

        if run.usage and repro.sandbox:
            is_cold = bool(_uncompiled(self._sources - precompiled, lease))
            run = replace(run, usage=replace(run.usage, compiled=is_cold))
        is_unused = bool(_subjects(repro, lease)) and not (known.used or repro.is_isolated)
        trace = replace(run.trace, foreign=dict(known.foreign), commands=_commands(repro, lease), unused=is_unused)
        return replace(run, trace=trace)

    def _compile(self, sources: list[Path], environment: Environment, lease: VenvLease) -> None:
        """Write the bytecode of these files of the environment."""
        if sources:
            lease.is_exposed = True
            compile_sources(sources, environment.python, self._processes, self._cache)

    def _list_imports(
        self, known: _Imports, environment: Environment, repro: Repro, lease: VenvLease, run: Run
    ) -> None:
        """Learn from a further run, which is never judged, what the repro imports."""
        timeout = min(repro.timeout, 3 * run.seconds + 2, _LONGEST_LISTING_SECONDS)
        with self._launch(environment, repro, lease) as launch:
            loaded = list_imports(repro, launch, self._processes, timeout)
            self._learn(known, loaded, repro, lease, environment, launch)

    def _learn(
        self, known: _Imports, loaded: Loaded, repro: Repro, lease: VenvLease, environment: Environment, launch: Launch
    ) -> None:
        """Note which subjects came from the cell, and what stood in for the others."""
        site = lease.site
        sources = {os.path.relpath(file, site) for file in loaded.files if file.startswith(f"{site}{os.sep}")}
        if repro.sandbox:
            self._sources |= sources
        top_level_modules = {source.partition(os.sep)[0].partition(".")[0] for source in sources}
        for name in _subjects(repro, lease):
            if top_level_modules.intersection(lease.modules(name)):
                known.used.add(name)

        library = str(Path(environment.python.path).parent.parent / "lib")
        modules = modules_under_test(repro, lease)
        for module, file, root in imports.stand_ins(loaded, modules, site, library):
            if Path(root).parent == lease.root:  # a package may install its module as a script too
                known.used.update(name for name in _subjects(repro, lease) if module in lease.modules(name))
                continue
            own_root = launch.workspace.view.outside(root)
            if own_root and own_root not in launch.roots:
                self._checkouts.add(own_root)
                known.listed.clear()  # hiding it may bring another to light
            else:
                known.foreign[module] = launch.scrub(file)


def _occasion_to_list(environment: Environment, repro: Repro, run: Run, *, is_in_doubt: bool) -> object:
    """Return a name for the occasion if this run calls for a list of imports, and else None. Each is used once."""
    if run.stopped == "missing":
        return None
    if repro.sandbox and repro.compare in ("time", "memory"):  # no release may be left to compile while it is measured
        return environment.key
    if is_in_doubt and not repro.is_isolated:  # one that fails early may not come to all its imports
        if run.status:
            return "failed"
        return "passed"
    if repro.sandbox and run.seconds > _WORTH_COMPILING_SECONDS:
        return "slow"
    return None


def _subjects(repro: Repro, lease: VenvLease) -> set[str]:
    """Return the packages under test that have modules in this environment."""
    return {name for name in repro.subjects if set(lease.modules(name)) - NEVER_UNDER_TEST}


def _commands(repro: Repro, lease: VenvLease) -> tuple[str, ...]:
    """Return the names of the commands that the packages under test have in this environment, sorted."""
    commands: list[str] = []
    for name in repro.subjects:
        commands += lease.commands(name)
    return tuple(sorted(commands))


def _entry_files(name: str, lease: VenvLease) -> list[Path]:
    """Return the files of which any use of a package reads at least one."""
    commands = [executables(lease.root) / command for command in lease.commands(name)]
    programs = [command for command in commands if not _is_script(command)]
    return [*imports.entry_files(lease.site, lease.modules(name)), *programs]


def _is_script(command: Path) -> bool:
    """Return whether a command starts with `#!`. One that cannot be read counts as a script."""
    with contextlib.suppress(OSError), open(command, "rb") as file:
        return file.read(2) == b"#!"
    return True


def _uncompiled(sources: set[str], lease: VenvLease) -> list[Path]:
    """Return those files of site-packages that this environment has, with no bytecode."""
    if not sources:
        return []
    site = os.path.relpath(lease.site, lease.root)
    paths = [f"{site}{os.sep}{source}" for source in sources]
    files = []
    for package in lease.packages.values():
        files += [lease.root / path for path in uncompiled(paths, package.manifest)]
    return files

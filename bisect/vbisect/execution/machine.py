"""One computer's share of the work: find Pythons, resolve, install, run."""

import contextlib
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Protocol

from vbisect.environments.backend import Backends
from vbisect.environments.builds import Builder, build_jail
from vbisect.environments.conda import fetch_python
from vbisect.environments.installer import Installer
from vbisect.environments.pip import Pip
from vbisect.environments.pip_backend import PipBackend
from vbisect.environments.resolution import Resolver
from vbisect.environments.uv_backend import UvBackend
from vbisect.environments.venv_pool import VenvPool
from vbisect.execution.runs.executor import Execution, Executor
from vbisect.execution.runs.gdb import gdb_program
from vbisect.execution.runs.isolation import Isolation
from vbisect.execution.runs.launch import activated
from vbisect.execution.runs.working_copy import WorkingCopy
from vbisect.index.catalog import Catalog
from vbisect.model.environment import BuildSettings, Environment, Hole
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Declared
from vbisect.model.repro import Repro
from vbisect.model.request import Request
from vbisect.system.cache import Cache
from vbisect.system.confinement.jail import bare_variables
from vbisect.system.confinement.sandbox import require_sandbox
from vbisect.system.interpreters import Interpreters
from vbisect.system.processes import Finished, Processes
from vbisect.system.threads import parallel
from vbisect.system.uv import Uv
from vbisect.system.variables import shell_fingerprint, tool_variables

_COMPILE = "import sys; compile(open(sys.argv[1], 'rb').read().replace(b'\\r\\n', b'\\n') + b'\\n', 'repro', 'exec')"


class Worker(Protocol):
    """Where cells run: this machine, or a cluster of them."""

    width: int  # how many runs can go on at once

    def close(self) -> None:
        """End every command that is under way, and release what was held."""

    def fingerprint(self) -> str:
        """Return a digest of the environment variables that a run can depend on."""

    def find_python(self, wanted: str) -> Interpreter | None:
        """Return the Python for a version or a path, or None if it cannot be had."""

    def pythons(self) -> list[Interpreter]:
        """Return the newest installed CPython of each series, oldest series first."""

    def syntax_error(self, source: bytes, python: Interpreter) -> str:
        """Return what that Python prints if it cannot parse the source, and else ""."""

    def resolve(self, request: Request) -> Environment | Hole:
        """Return the environment that a request resolves to, or why there is none."""

    def declared(self, environment: Environment) -> dict[str, Declared]:
        """Return the metadata of each package by name, or nothing if one has no wheel."""

    def prepare(self, environment: Environment) -> None:
        """Do what can be done ahead of a run in the environment, while other runs go on."""

    def commands(self, environment: Environment, packages: Collection[str]) -> list[str]:
        """Return the commands that some of an environment's packages have, as far as that is cheap to learn."""

    def run(self, environment: Environment, repro: Repro) -> Execution | Hole:
        """Return one run of the repro, or why the environment cannot be had."""

    def has_gdb(self) -> bool:
        """Return whether gdb is installed."""

    def native_frames(self, environment: Environment, repro: Repro) -> tuple[str, ...]:
        """Return the native frames of a crash, from a run under gdb."""


class Machine:
    """The Worker that is this computer."""

    def __init__(
        self, processes: Processes, cache: Cache, catalog: Catalog, settings: BuildSettings, width: int
    ) -> None:
        self.width = width
        self._processes = processes
        self._cache = cache
        self._settings = settings
        if settings.sandbox:
            require_sandbox()
        uv = Uv(processes, cache)
        backends: Backends = {
            "uv": UvBackend(uv, catalog, cache, settings),
            "virtualenv": PipBackend(Pip(processes, cache, catalog), cache, settings),
        }
        self.builder = Builder(backends, catalog, cache, settings)
        self._installer = Installer(backends, self.builder, uv, cache)
        self.venv_pool = VenvPool(self._installer, backends, cache)
        self._resolver = Resolver(backends, self.builder, catalog, settings)
        self._interpreters = Interpreters(
            processes,
            cache,
            offline=catalog.indexes.offline,
            fetch=lambda series: fetch_python(series, processes, cache, catalog),
        )
        self._isolation = Isolation(processes, cache, width)
        self._executor = Executor(self.venv_pool, self._isolation, processes, cache, width)

    def close(self) -> None:
        """End every command that is under way, and release the copies of the user's folder."""
        self._processes.close()
        self._isolation.close()

    def fingerprint(self) -> str:
        """Return a digest of the environment variables that a run can depend on."""
        return shell_fingerprint()

    def find_python(self, wanted: str) -> Interpreter | None:
        """Return the Python for a version or a path, or None if it cannot be had."""
        return self._interpreters.find(wanted)

    def pythons(self) -> list[Interpreter]:
        """Return the newest installed CPython of each series, oldest series first."""
        return self._interpreters.installed()

    def syntax_error(self, source: bytes, python: Interpreter) -> str:
        """Return what that Python prints if it cannot parse the source, and else ""."""
        with self._cache.scratch() as scratch:
            (scratch / "source").write_bytes(source)
            command = [python.path, "-E", "-S", "-c", _COMPILE, "source"]
            result = self._processes.run(command, env=tool_variables(), cwd=scratch)
        if result.status == 1:
            return result.stderr
        return ""

    def resolve(self, request: Request) -> Environment | Hole:
        """Return the environment that a request resolves to, or why there is none."""
        return self._resolver.resolve(request)

    def declared(self, environment: Environment) -> dict[str, Declared]:
        """Return the metadata of each package by name, or nothing if one has no wheel."""
        declared = {}
        wheels = parallel(lambda name: self._installer.wheel(environment, name), environment.packages)
        for name, wheel in zip(environment.packages, wheels):
            if isinstance(wheel, Hole):
                return {}
            declared[name] = self._declared_by(wheel, environment.digests[name])
        return declared

    def wheel(self, environment: Environment, name: str) -> Path | Hole:
        """Return a package of the environment as a local wheel, or why it cannot be had."""
        return self._installer.wheel(environment, name)

    def _declared_by(self, wheel: Path, digest: str) -> Declared:
        """Return the metadata of a local wheel. It is kept, since a large wheel is slow to open."""
        from vbisect.index.metadata import read_wheel

        key = "wheel-declares-" + fingerprint(wheel.name, digest)
        return self._cache.recall_or_compute(key, Declared, lambda: read_wheel(wheel))

    def prepare(self, environment: Environment) -> None:
        """Do what can be done ahead of a run in the environment, while other runs go on."""
        self._executor.prepare(environment)

    def commands(self, environment: Environment, packages: Collection[str]) -> list[str]:
        """Return the commands that some of an environment's packages have, or none if it cannot be installed."""
        commands: list[str] = []
        if self._executor.prepare(environment):
            return commands
        with self.venv_pool.acquire(environment) as lease:
            if not isinstance(lease, Hole):
                for name in packages:
                    commands += lease.commands(name)
        return commands

    def run(self, environment: Environment, repro: Repro) -> Execution | Hole:
        """Return one run of the repro, or why the environment cannot be had."""
        return self._executor.run(environment, repro)

    def has_gdb(self) -> bool:
        """Return whether gdb is installed."""
        return gdb_program() is not None

    def native_frames(self, environment: Environment, repro: Repro) -> tuple[str, ...]:
        """Return the native frames of a crash, from a run under gdb."""
        return self._executor.native_frames(environment, repro)

    def working_copy(self, repro: Repro) -> contextlib.AbstractContextManager[WorkingCopy]:
        """Return a context that holds a copy of the repro's folder."""
        return self._isolation.copy(repro)

    def build_in(self, environment: Environment, command: str, tree: Path, folder: str) -> Finished:
        """Run a user's build command with a private copy of the environment, and return how it went."""
        shell = ["sh", "-c"]
        if sys.platform == "win32":
            shell = ["cmd", "/c"]
        with self.venv_pool.acquire(environment, is_private=True) as lease:
            if isinstance(lease, Hole):
                return Finished(status=1, seconds=0, stopped="", stdout="", stderr=lease.reason)
            if self._settings.sandbox:
                inherited = bare_variables()
                jail = build_jail(environment.python, tree, tree, [lease.root])
            else:
                inherited = tool_variables()
                jail = None
            variables = activated(lease.root, inherited | self._settings.variables)
            return self._processes.run(
                [*shell, command], env=variables, cwd=tree / folder, timeout=self._settings.timeout, jail=jail
            )

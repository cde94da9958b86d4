"""One computer's share of the work: find Pythons, resolve, install, run."""

import contextlib
import sys
import threading
from pathlib import Path
from typing import NamedTuple, Protocol

from vbisect.environments.backend import Backends
from vbisect.environments.builds import Builder
from vbisect.environments.installer import Installer
from vbisect.environments.pip import Pip
from vbisect.environments.pip_backend import PipBackend
from vbisect.environments.resolution import Resolver
from vbisect.environments.shelf import Loan, Shelf
from vbisect.environments.uv_backend import UvBackend
from vbisect.index.catalog import Catalog
from vbisect.model.environment import BuildSettings, Environment, Hole
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Declared
from vbisect.model.repro import Repro, Run
from vbisect.model.request import Request
from vbisect.runs.execute import execute
from vbisect.runs.gdb import gdb_program, native_frames
from vbisect.runs.launch import activated, prepare
from vbisect.system.cache import Cache
from vbisect.system.interpreters import Interpreters
from vbisect.system.processes import Finished, Processes
from vbisect.system.shell import shell_fingerprint, tool_variables
from vbisect.system.uv import Uv

_COMPILE = "import sys; compile(open(sys.argv[1], 'rb').read().replace(b'\\r\\n', b'\\n') + b'\\n', 'repro', 'exec')"


class Execution(NamedTuple):
    run: Run
    attempts: int  # a run in an environment that it spoilt is made again
    built: int


class Worker(Protocol):
    """Where cells run: this machine, or a cluster of them."""

    width: int

    def close(self) -> None: ...
    def fingerprint(self) -> str: ...
    def find_python(self, wanted: str) -> Interpreter | None: ...
    def pythons(self) -> list[Interpreter]: ...
    def syntax_error(self, source: bytes, python: Interpreter) -> str: ...
    def resolve(self, request: Request) -> Environment | Hole: ...
    def declared(self, environment: Environment) -> dict[str, Declared]: ...
    def run(self, environment: Environment, repro: Repro) -> Execution | Hole: ...
    def has_gdb(self) -> bool: ...
    def native_frames(self, environment: Environment, repro: Repro) -> tuple[str, ...]: ...


class Machine:
    def __init__(
        self, processes: Processes, cache: Cache, catalog: Catalog, settings: BuildSettings, width: int
    ) -> None:
        self.width = width
        self._processes, self._cache, self._settings = processes, cache, settings
        uv = Uv(processes, cache, catalog.indexes.uv_variables())
        backends: Backends = {
            "uv": UvBackend(uv, catalog, cache, settings),
            "virtualenv": PipBackend(Pip(processes, cache, catalog), cache, settings),
        }
        self.builder = Builder(backends, catalog, cache, settings)
        self.shelf = Shelf(Installer(backends, self.builder, uv), cache)
        self._resolver = Resolver(backends, self.builder, catalog, settings)
        self._interpreters = Interpreters(processes, cache, offline=catalog.indexes.offline)
        self._slots = threading.Semaphore(width)
        self._writers: set[str] = set()  # repros that write into their environment

    def close(self) -> None:
        self._processes.close()

    def fingerprint(self) -> str:
        return shell_fingerprint()

    def find_python(self, wanted: str) -> Interpreter | None:
        return self._interpreters.find(wanted)

    def pythons(self) -> list[Interpreter]:
        return self._interpreters.installed()

    def syntax_error(self, source: bytes, python: Interpreter) -> str:
        """What Python prints if it cannot parse the source, else nothing."""
        with self._cache.scratch() as scratch:
            (scratch / "source").write_bytes(source)
            command = [python.path, "-E", "-S", "-c", _COMPILE, "source"]
            result = self._processes.run(command, env=tool_variables(), cwd=scratch)
        return result.stderr if result.status == 1 else ""

    def resolve(self, request: Request) -> Environment | Hole:
        return self._resolver.resolve(request)

    def declared(self, environment: Environment) -> dict[str, Declared]:
        from vbisect.environments.seal import distributions
        from vbisect.index.metadata import read_metadata

        with self.shelf.lend(environment) as loan:
            if isinstance(loan, Hole):
                return {}
            return {
                each.name: read_metadata((loan.root / each.info / "METADATA").read_bytes())
                for each in distributions(loan.root)
            }

    def run(self, environment: Environment, repro: Repro) -> Execution | Hole:
        shared = repro.key not in self._writers
        with self._lend(environment, repro) as loan:
            if isinstance(loan, Hole):
                return loan
            run = self._execute(environment, repro, loan)
        if not (shared and loan.spoilt):
            return Execution(run, 1, loan.built)
        # The writer may have been a run next door, so this result proves nothing.
        with self.shelf.lend_copy(environment) as copy:
            if isinstance(copy, Hole):
                return copy
            run = self._execute(environment, repro, copy)
        if copy.spoilt:
            self._writers.add(repro.key)
        return Execution(run, 2, loan.built + 1)

    def has_gdb(self) -> bool:
        return gdb_program() is not None

    def native_frames(self, environment: Environment, repro: Repro) -> tuple[str, ...]:
        with self._lend(environment, repro) as loan:
            if isinstance(loan, Hole):
                return ()
            with prepare(repro, loan, environment, self._cache) as launch, self._slots:
                return native_frames(repro, launch, self._processes)

    def build_in(self, environment: Environment, command: str, folder: Path) -> Finished:
        """Run a user's build command with a private copy of the environment."""
        shell = ["cmd", "/c"] if sys.platform == "win32" else ["sh", "-c"]
        with self.shelf.lend_copy(environment) as loan:
            if isinstance(loan, Hole):
                return Finished(1, 0, "", "", loan.reason)
            variables = activated(loan.root, tool_variables() | self._settings.variables)
            return self._processes.run([*shell, command], env=variables, cwd=folder, timeout=self._settings.timeout)

    def _lend(self, environment: Environment, repro: Repro) -> contextlib.AbstractContextManager[Loan | Hole]:
        return self.shelf.lend_copy(environment) if repro.key in self._writers else self.shelf.lend(environment)

    def _execute(self, environment: Environment, repro: Repro, loan: Loan) -> Run:
        with prepare(repro, loan, environment, self._cache) as launch, self._slots:
            return execute(repro, launch, self._processes)

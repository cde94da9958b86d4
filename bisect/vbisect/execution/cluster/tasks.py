"""What runs on a Dask worker. It shares no file with the client, and keeps a cache of its own.

A task's arguments come as one pickled message, so that Dask does not look inside them.
"""

import contextlib
import os
import pickle
import platform
import threading
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from vbisect import __version__, redaction
from vbisect.environments.upkeep import Upkeep
from vbisect.errors import MachineError, machine_error
from vbisect.execution.cluster.folder_transfer import folder_key, place_piece
from vbisect.execution.machine import Machine
from vbisect.index.catalog import Catalog
from vbisect.index.indexes import Indexes, local_path
from vbisect.model.environment import BuildSettings, Environment
from vbisect.model.interpreter import Interpreter
from vbisect.model.repro import Repro
from vbisect.model.request import Request
from vbisect.system.cache import Cache, cache_root, write_atomically
from vbisect.system.processes import Processes
from vbisect.system.variables import host_variables

_DASK_HASH_SEED = "6640"  # which a nanny sets where the user has set none
_WIDTH = 1024  # no limit in effect, since Dask already limits a worker to its threads


class Setup(NamedTuple):
    """What a worker needs to know of the client's settings. It comes with every task."""

    call: str  # names one call of vbisect
    indexes: Indexes
    settings: BuildSettings
    cache_dir: Path | None  # only for a cluster on the client's own machine
    cache_size: int | None


class _WorkerState:
    """What this worker holds for one call of vbisect, until `exits` is closed."""

    def __init__(self, setup: Setup) -> None:
        _hide_dask_variables()
        redaction.hide_variables({**os.environ, **setup.settings.variables})
        self.cache = Cache(cache_root(setup.cache_dir))
        self.cache.prepare()
        self.exits = contextlib.ExitStack()
        self.exits.enter_context(Upkeep(self.cache, setup.cache_size).in_use())
        self._is_remote = setup.cache_dir is None
        self._received_folders = self.exits.enter_context(self.cache.scratch())
        _check_indexes(setup.indexes)
        self.catalog = Catalog(setup.indexes, self.cache)
        self.machine = Machine(Processes(), self.cache, self.catalog, setup.settings, _WIDTH)
        self.exits.callback(self.machine.close)

    def wheel_path(self, digest: str, name: str) -> Path:
        """Return where a wheel from the client is kept."""
        return self.cache.downloads / digest / name

    def worker_path(self, key: str, client_path: str) -> str:
        """Return where a path of the client's is here. Each repro's files lie apart, so none sees another's inputs."""
        return str(self._received_folders / key) + os.path.splitdrive(client_path)[1]

    def own_python(self, python: Interpreter) -> Interpreter:
        """Return this worker's installation of the same release."""
        for wanted in names_of(python):
            candidate = self.machine.find_python(wanted)
            if candidate and candidate.release_key == python.release_key:
                return candidate
        raise MachineError(f"a worker no longer has Python {python.full_version}", "install it on every worker")

    def localized(self, argument: Any) -> Any:
        """Return an argument with this worker's paths in place of the client's, or of another worker's."""
        if isinstance(argument, Interpreter):
            return self.own_python(argument)
        if isinstance(argument, Request | Environment):
            wheels = []
            for wheel in argument.wheels:
                path = self.wheel_path(wheel.digest, Path(wheel.path).name)
                wheels.append(replace(wheel, path=str(path)))
            return replace(argument, python=self.own_python(argument.python), wheels=tuple(wheels))
        if isinstance(argument, Repro) and self._is_remote:
            return replace(argument, folder=self.worker_path(folder_key(argument), argument.folder))
        return argument


_states: dict[str, _WorkerState] = {}  # by `Setup.call`
_lock = threading.Lock()


def _state_for(setup: Setup) -> _WorkerState:
    """Return the state of the setup's call, which is made on first use and follows a change of indexes."""
    with _lock:
        if setup.call not in _states:
            _states[setup.call] = _WorkerState(setup)
        state = _states[setup.call]
        if state.catalog.indexes != setup.indexes:
            _check_indexes(setup.indexes)
            state.catalog.use(setup.indexes)
        return state


def _hide_dask_variables() -> None:
    """Keep from the repro the variables that Dask sets for its own workers, such as limits on threads."""
    import dask

    for section in ("environ", "pre-spawn-environ"):
        for name, value in dask.config.get(f"distributed.nanny.{section}", {}).items():
            if os.environ.get(name) == str(value):
                host_variables.add(name)
    if os.environ.get("PYTHONHASHSEED") == _DASK_HASH_SEED:
        host_variables.add("PYTHONHASHSEED")


def _check_indexes(indexes: Indexes) -> None:
    """Mark the indexes' logins as secrets, and raise MachineError if one is a folder that this worker lacks."""
    for index in indexes.all:
        redaction.hide_login(index.url)
        if not index.is_flat:
            continue
        folder = local_path(index.url)
        if folder and not folder.exists():
            raise MachineError(f"a worker has no folder {folder}", "serve it over HTTP, or put it on every worker")


def names_of(python: Interpreter) -> tuple[str, str]:
    """Return what to ask a worker for, in order. One that was given by path may be found in no other way."""
    return python.path, python.full_version


def describe() -> tuple[str, str]:
    """Return this worker's version of vbisect and its platform, such as `Linux x86_64 glibc`."""
    libc, _ = platform.libc_ver()
    return __version__, f"{platform.system()} {platform.machine()} {libc}".strip()


def call(message: bytes) -> Any:
    """Return the result of the method of this worker's Machine that the message names."""
    setup, method_name, arguments = pickle.loads(message)
    try:
        state = _state_for(setup)
        method = getattr(state.machine, method_name)
        return method(*map(state.localized, arguments))
    except OSError as error:
        raise machine_error(error) from None


def receive(message: bytes) -> bool:
    """Keep a wheel for later calls, if the message has its content, and return whether the wheel is here."""
    setup, digest, name, content = pickle.loads(message)
    path = _state_for(setup).wheel_path(digest, name)
    if content is not None:
        write_atomically(path, content)
    return path.exists()


def finish(call_name: str) -> None:
    """Release all that this worker holds for a call."""
    if state := _states.pop(call_name, None):
        state.exits.close()


def unpack(message: bytes) -> None:
    """Write one batch of the user's folder."""
    setup, key, pieces = pickle.loads(message)
    for piece in pieces:
        place_piece(piece, _state_for(setup).worker_path(key, piece.path))

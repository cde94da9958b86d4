"""A cluster, as a Worker. The store and the search stay on the client."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import pickle
import platform
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vbisect import __version__
from vbisect.errors import InputError, MachineError, Stopped
from vbisect.execution.cluster import tasks
from vbisect.execution.cluster.folder_transfer import batches, folder_key
from vbisect.execution.runs.executor import Execution
from vbisect.execution.runs.snapshot import Snapshot
from vbisect.model.environment import Environment, Hole
from vbisect.model.fingerprint import fingerprint
from vbisect.model.interpreter import Interpreter
from vbisect.model.release import Declared
from vbisect.model.repro import Repro, Run
from vbisect.model.request import Request
from vbisect.redaction import anonymize

LOCAL = "local"
_PATIENCE_SECONDS = 30  # for workers to turn up, at the start or after all were lost
# As in `FileNotFoundError: [Errno 2] No such file or directory: 'data.csv'`.
_MISSING_FILE = re.compile(r"No such file or directory: '([^'\n]+)'")


@contextlib.contextmanager
def connect(
    address: str, setup: Callable[[], tasks.Setup], workers: int, work_dir: Path, warn: Callable[[str], None]
) -> Iterator[Cluster]:
    """Yield the cluster at a scheduler's address. For the address `local`, one of so many workers is started."""
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError("--cluster needs Dask", "install vbisect with its extra: vbisect[dask]") from None
    api: Any = distributed
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with contextlib.ExitStack() as exits:
        target: object = address
        if address == LOCAL:
            # By default Dask sets variables such as OMP_NUM_THREADS, which would reach the repro.
            no_variables: dict[str, Any] = {"distributed.nanny.pre-spawn-environ": {}, "distributed.nanny.environ": {}}
            exits.enter_context(dask.config.set(no_variables))
            local_cluster = api.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
            )
            target = exits.enter_context(local_cluster)
        try:
            client = exits.enter_context(api.Client(target, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            hint = "start it with `dask scheduler`, and give its address, as in tcp://HOST:8786"
            raise MachineError(f"cannot reach a scheduler at {address}: {error}", hint) from None
        cluster = Cluster(client, setup, work_dir, warn)
        exits.callback(cluster.close)
        yield cluster


class Cluster:
    """Passes each call on to the Machine of a Dask worker. The strings that name methods are those of Machine."""

    def __init__(
        self, client: Any, setup: Callable[[], tasks.Setup], work_dir: Path, warn: Callable[[str], None]
    ) -> None:
        self._client = client
        self._setup = setup
        self._work_dir = work_dir
        self._warn = warn
        self._lock = threading.RLock()
        self._closed = False
        self._platform = ""
        self._examined: set[str] = set()  # the addresses of all workers that have turned up
        self._members: set[str] = set()  # of those, the ones with our version of vbisect, on that platform
        self._answers: dict[tuple[str, str], Any] = {}  # by worker and question
        self._snapshots: dict[str, Snapshot] = {}  # by `folder_key`
        self._delivered: set[tuple[str, str]] = set()  # a worker, and a wheel's digest or a folder's key
        members = self._wait_for(self._live_members)
        self.width = sum(threads for worker, threads in client.nthreads().items() if worker in members)

    def close(self) -> None:
        """Have the workers release all that they hold for this call."""
        if not self._closed:
            self._closed = True
            with contextlib.suppress(Exception):  # the scheduler may be gone
                self._client.run(tasks.finish, self._setup().call, on_error="ignore")

    def fingerprint(self) -> str:
        """Return a digest of the workers' environment variables."""
        distinct = set(self._ask_all("fingerprint").values())
        return fingerprint(sorted(distinct))

    def find_python(self, wanted: str) -> Interpreter | None:
        """Return the release that most workers find, or None if none finds any. The others get no cell on it."""
        pythons: list[Interpreter] = [python for python in self._ask_all("find_python", wanted).values() if python]
        if not pythons:
            return None
        counts = Counter(python.release_key for python in pythons)
        return max(pythons, key=lambda python: (counts[python.release_key], python.identity, python.path))

    def pythons(self) -> list[Interpreter]:
        """Return a Python of each series that some worker has, oldest first."""
        all_series: set[tuple[int, int]] = set()
        for installed in self._ask_all("pythons").values():
            all_series.update(python.series for python in installed)
        pythons = []
        for series in sorted(all_series):
            if python := self.find_python(f"{series[0]}.{series[1]}"):
                pythons.append(python)
        return pythons

    def has_gdb(self) -> bool:
        """Return whether every worker has gdb."""
        return all(self._ask_all("has_gdb").values())

    def syntax_error(self, source: bytes, python: Interpreter) -> str:
        """Return what that Python prints if it cannot parse the source, and else ""."""
        return str(self._submit(python, "syntax_error", source, python))

    def resolve(self, request: Request) -> Environment | Hole:
        """Return the environment that a request resolves to, with the client's paths, or why there is none."""
        result: Environment | Hole = self._submit(request.python, "resolve", request)
        if isinstance(result, Hole):
            return result
        return replace(result, python=request.python, wheels=request.wheels)

    def declared(self, environment: Environment) -> dict[str, Declared]:
        """Return the metadata of each installed package by name, or nothing if the install fails."""
        return dict(self._submit(environment.python, "declared", environment))

    def prepare(self, environment: Environment) -> None:
        """Do nothing: which worker gets the run is not known yet."""

    def commands(self, environment: Environment, packages: Collection[str]) -> list[str]:
        """Return none: an install on one worker would be of no use to the one that gets the run."""
        return []

    def run(self, environment: Environment, repro: Repro) -> Execution | Hole:
        """Return one run of the repro, or why the environment cannot be had."""
        if environment.tree:
            raise InputError("a built tree cannot be sent to a cluster", "use --build-command without --cluster")
        result = self._submit(environment.python, "run", environment, repro)
        if isinstance(result, Hole):
            return result
        execution = Execution(*result)
        if execution.run.status and self._is_remote and not repro.sandbox:
            _check_files(execution.run, repro)
        return execution

    def native_frames(self, environment: Environment, repro: Repro) -> tuple[str, ...]:
        """Return the native frames of a crash, from a run under gdb."""
        return tuple(self._submit(environment.python, "native_frames", environment, repro))

    @property
    def _is_remote(self) -> bool:
        """Return whether the workers share no files with the client."""
        return not self._setup().cache_dir

    def _submit(self, python: Interpreter, method: str, *arguments: object) -> Any:
        """Return the result of a method of Machine, from any one worker that has this Python."""

        def ready_workers() -> set[str]:
            """Return the workers that have the Python, once they have been sent the files for the call."""
            return {worker for worker in self._workers_with(python) if self._send_files(worker, arguments)}

        while True:
            workers = self._wait_for(ready_workers)
            message = self._message(method, arguments)
            # If the worker dies, Dask gives the task to another of these.
            future = self._client.submit(tasks.call, message, workers=list(workers), pure=False)
            with self._translating_errors():
                while not self._closed and workers & self._alive():
                    with contextlib.suppress(TimeoutError):
                        return future.result(timeout=2)
                future.cancel()

    def _ask_all(self, method: str, *arguments: object) -> dict[str, Any]:
        """Return the result of a method of Machine for each live worker. None is asked the same twice."""
        question = repr((method, arguments))
        with self._lock:
            for worker in self._wait_for(self._live_members):
                if (worker, question) not in self._answers:
                    with contextlib.suppress(_WorkerLost):
                        self._answers[worker, question] = self._run_on(
                            worker, tasks.call, self._message(method, arguments)
                        )
            alive = self._alive()
            return {worker: self._answers[worker, question] for worker in alive if (worker, question) in self._answers}

    def _workers_with(self, python: Interpreter) -> set[str]:
        """Return the workers that have this very release of Python."""
        workers = set()
        for wanted in tasks.names_of(python):
            answers = self._ask_all("find_python", wanted)
            for worker, candidate in answers.items():
                if candidate and candidate.release_key == python.release_key:
                    workers.add(worker)
            if workers == answers.keys():
                break
        return workers

    def _wait_for(self, find_workers: Callable[[], set[str]]) -> set[str]:
        """Return the workers that the function finds, as soon as there are any. Raises MachineError if none comes."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._closed:
            with self._translating_errors(), self._lock:
                if workers := find_workers():
                    return workers
            if time.monotonic() > deadline:
                raise MachineError("the cluster has no worker that can do this", "start one with `dask worker ADDRESS`")
            time.sleep(0.5)
        raise Stopped

    def _alive(self) -> set[str]:
        """Return the addresses of the workers that the scheduler has now."""
        return set(self._client.nthreads())

    def _live_members(self) -> set[str]:
        """Return the live workers that may be given cells."""
        alive = self._alive()
        if newcomers := alive - self._examined:
            self._admit(newcomers)
        return self._members & alive

    def _admit(self, newcomers: set[str]) -> None:
        """Make members of the workers that have our version and platform, and warn of the others.

        Results from two platforms must never meet in one grid.
        """
        answers = self._client.run(tasks.describe, workers=list(newcomers), on_error="return")
        self._examined |= newcomers
        platforms: dict[str, str] = {}
        for worker, answer in answers.items():
            if isinstance(answer, tuple | list):  # else it is an exception
                version, worker_platform = answer
                if version == __version__:
                    platforms[worker] = worker_platform
        if not self._platform:
            self._platform = _choose_platform(Counter(platforms.values()))
        self._members |= {worker for worker in platforms if platforms[worker] == self._platform}
        if left_out := len(newcomers - self._members):
            self._warn(f"{left_out} workers are left out: they lack vbisect {__version__}, or are not {self._platform}")

    def _send_files(self, worker: str, arguments: tuple[object, ...]) -> bool:
        """Send a worker the local wheels and the user's folder that a call needs. Return False if it was lost."""
        try:
            for argument in arguments:
                if isinstance(argument, Request | Environment):
                    for wheel in argument.wheels:
                        self._send_wheel(worker, wheel.digest, Path(wheel.path))
            for argument in arguments:
                if isinstance(argument, Repro) and self._is_remote:
                    self._send_folder(worker, argument)
        except _WorkerLost:
            return False
        return True

    def _send_wheel(self, worker: str, digest: str, path: Path) -> None:
        """Send a worker a local wheel, unless it has it."""
        if (worker, digest) in self._delivered:
            return
        has_it = self._run_on(worker, tasks.receive, self._message(digest, path.name, None))
        if not has_it:
            self._run_on(worker, tasks.receive, self._message(digest, path.name, path.read_bytes()))
        self._delivered.add((worker, digest))

    def _send_folder(self, worker: str, repro: Repro) -> None:
        """Send a worker the repro's folder, inputs and nearby files, unless it has them."""
        key = folder_key(repro)
        if (worker, key) in self._delivered:
            return
        if key not in self._snapshots:
            self._snapshots[key] = Snapshot(repro, self._work_dir, math.inf)
        for batch in batches(self._snapshots[key]):
            self._run_on(worker, tasks.unpack, self._message(key, batch))
        self._delivered.add((worker, key))

    def _run_on(self, worker: str, task: Callable[[bytes], object], message: bytes) -> Any:
        """Return the result of a task on one worker. Raises _WorkerLost if that cannot be reached."""
        try:
            return self._client.run(task, message, workers=[worker])[worker]
        except OSError:
            raise _WorkerLost from None

    def _message(self, *values: object) -> bytes:
        """Return the message for a task: the setup and then the values, pickled."""
        return pickle.dumps((self._setup(), *values))

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turn an error of Dask or the network into MachineError, and any error after `close` into Stopped."""
        try:
            yield
        except Exception as error:
            if self._closed:
                raise Stopped from None
            if isinstance(error, OSError) or type(error).__module__.startswith(("distributed", "concurrent")):
                raise MachineError(f"the cluster failed: {error!r}", "the same command resumes") from None
            raise


def _choose_platform(counts: Counter[str]) -> str:
    """Return the client's platform if any worker has it, else the commonest, or "" if there is no worker."""
    client_platform = f"{platform.system()} {platform.machine()}"
    return max(sorted(counts), key=lambda name: (name.startswith(client_platform), counts[name]), default="")


def _check_files(failed: Run, repro: Repro) -> None:
    """Raise InputError if a remote run missed a file that the client has, since that says nothing of the packages."""
    for name in _MISSING_FILE.findall(failed.stdout + failed.stderr):
        client_path = os.path.join(repro.folder, os.path.expanduser(name))
        if name not in failed.trace.left_out and os.path.isfile(client_path):
            hint = "put it in your folder, or name it by a relative path and with `inputs`, so that it is sent"
            raise InputError(f"the repro needs {anonymize(name)}, which a worker lacks", hint)


class _WorkerLost(Exception):
    """A worker could not be reached."""

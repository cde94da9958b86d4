"""The lab: observes environments, and never does again what the store already knows."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Self, TypeVar

import msgspec

from vbisect import redaction
from vbisect.environments.builds import FAILED_BUILD_SECONDS
from vbisect.environments.upkeep import Upkeep
from vbisect.errors import OutOfRuns, Stopped, machine_error
from vbisect.index.catalog import LISTING_SECONDS, Catalog
from vbisect.index.config import discover
from vbisect.machine import Machine, Worker
from vbisect.model.environment import BuildSettings, Environment, Hole, Request, Unavailable
from vbisect.model.findings import Stats
from vbisect.model.fingerprint import fingerprint
from vbisect.model.matrix import Matrix
from vbisect.model.options import Options
from vbisect.model.release import Declared
from vbisect.model.repro import Repro, Run
from vbisect.outcomes.classify import classify
from vbisect.outcomes.observation import Observation
from vbisect.runs.files import digest_of
from vbisect.store import Store
from vbisect.system.cache import Cache, cache_root
from vbisect.system.processes import Processes

T = TypeVar("T")
R = TypeVar("R")

# What the past resolves to hardly changes, but a release may be yanked or deleted.
_PAST_RESOLUTION_SECONDS = 30 * 24 * 3600
_MOST_NAMED = 5


class Listener:
    """Hears of progress, from any thread. This one ignores it."""

    def phase(self, text: str) -> None: ...
    def started(self, label: str) -> None: ...
    def finished(self, label: str, observation: Observation | None) -> None: ...
    def announce(self, text: str) -> None: ...


class _Resolved(msgspec.Struct):
    environment: Environment | None = None
    hole: Hole | None = None


class Lab:
    def __init__(self, options: Options, matrix: Matrix, listener: Listener) -> None:
        self.options, self.listener = options, listener
        self.settings = BuildSettings(matrix.build, matrix.env, options.build_timeout, options.backend)
        self.cache = Cache(cache_root(options.cache_dir))
        self.processes = Processes()
        self.warnings: list[str] = []
        self.stopped = self.interrupted = False
        self.check_failure: Callable[[Run], None] = lambda run: None
        self._started = time.monotonic()
        self._exits = contextlib.ExitStack()
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._resolutions: dict[str, _Resolved] = {}
        self._observations: dict[str, Observation] = {}
        self._digest_of = functools.cache(digest_of)
        self._runs = self._reused = self._built = 0

    def __enter__(self) -> Self:
        redaction.hide_variables(os.environ)
        with contextlib.ExitStack() as exits:
            self.cache.prepare()
            exits.enter_context(Upkeep(self.cache, self.options.cache_size).visit())
            self.store = exits.enter_context(contextlib.closing(Store(self.cache.store)))
            exits.callback(self.processes.close)
            self.catalog = Catalog(discover(self.options.index, self.processes, self.cache), self.cache)
            width = self.options.jobs or _cores()
            self.machine = Machine(self.processes, self.cache, self.catalog, self.settings, width)
            self.worker: Worker = self.machine
            if address := self.options.cluster:
                from vbisect.cluster.client import LOCAL, connect
                from vbisect.cluster.tasks import Setup

                shared = (self.cache.root, self.options.cache_size) if address == LOCAL else (None, None)
                setup = Setup(os.urandom(8).hex(), self.catalog.indexes, self.settings, *shared)
                self.worker = exits.enter_context(connect(address, setup, width, self.warnings.append))
            self._shell = self.worker.fingerprint()
            self._exits = exits.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._exits.__exit__(type(error) if error else None, error, None)
        if isinstance(error, OSError):
            raise machine_error(error) from error

    @contextlib.contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Leave the block quietly on Ctrl-C or at `--max-runs`, so that what is known can be reported."""
        try:
            yield
        except KeyboardInterrupt:
            self._interrupt()
            self.stopped = True
        except Stopped:
            self.stopped = True

    def _interrupt(self) -> None:
        self.interrupted = True
        self.worker.close()
        self.processes.close()

    def stats(self) -> Stats:
        environments = sum(bool(observation.runs) for observation in self._observations.values())
        return Stats(self._runs, self._reused, environments, self._built, round(time.monotonic() - self._started, 2))

    def parallel(self, function: Callable[[T], R], items: Iterable[T], width: int | None = None) -> list[R]:
        pool = ThreadPoolExecutor(width or 2 * self.worker.width)
        try:
            return list(pool.map(function, items))
        except Stopped:
            pool.shutdown(cancel_futures=True)  # runs under way are paid for: let them be stored
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def resolve(self, request: Request) -> Environment | Hole:
        indexes = self.catalog.indexes
        key = "resolution-" + fingerprint(request, self.catalog.key, self.settings)
        with self._locks[key]:
            known = self._resolutions.get(key)
            if known is None and not indexes.refresh:
                known = self.store.recall(key, _Resolved, even_if_expired=indexes.offline)
            self._resolutions[key] = known = known or self._resolve_anew(key, request)
        found = known.environment or known.hole
        assert found
        return found

    def observe(
        self, target: Request | Environment, repro: Repro, runs: int = 1, *, until_failure: bool = False
    ) -> Observation:
        """Have at least `runs` runs of it, counting stored ones."""
        environment = self.resolve(target) if isinstance(target, Request) else target
        if isinstance(environment, Hole):
            return Observation(hole=environment)
        key = self.run_key(environment, repro)
        with self._locks[key]:
            known = self._observations.get(key) or self._load(key, environment, repro)
            while len(known.runs) < runs and not known.hole:
                if until_failure and known.runs and not known.outcome.passed:
                    break
                known = self._run_once(key, known, repro)
        if known.runs and known.outcome.kind == "fail" and known.run:
            self.check_failure(known.run)
        return known

    def run_key(self, *parts: Environment | Repro | str) -> str:
        return fingerprint(self._shell, [part if isinstance(part, str) else part.key for part in parts])

    def declared(self, environment: Environment) -> dict[str, Declared]:
        key = f"declared-{environment.key}"
        declared = self.store.recall(key, dict[str, Declared])
        if declared is None:
            declared = self.worker.declared(environment)
            self.store.remember(key, declared)
        return declared

    def native_frames(self, environment: Environment, repro: Repro) -> tuple[str, ...]:
        key = f"frames-{self.run_key(environment, repro)}"
        frames = None if self.options.rerun else self.store.recall(key, tuple[str, ...])
        if frames is None and self._runs < (self.options.max_runs or float("inf")) and self.worker.has_gdb():
            self._count_run()
            frames = self.worker.native_frames(environment, repro)
            self.store.remember(key, frames)
        return frames or ()

    def _resolve_anew(self, key: str, request: Request) -> _Resolved:
        if self.interrupted:
            raise Stopped
        try:
            resolved = _Resolved(environment=self.worker.resolve(request))
        except Unavailable as trouble:
            reason = redaction.anonymize(trouble.hole.reason)
            resolved = _Resolved(hole=msgspec.structs.replace(trouble.hole, reason=reason))
        if self.catalog.indexes.offline:
            self.warnings.append("with --offline, new cells were resolved from cached releases alone")
            return resolved
        is_past = request.exact or (request.cutoff is not None and request.cutoff < datetime.now(UTC))
        seconds = _PAST_RESOLUTION_SECONDS if is_past else LISTING_SECONDS
        if resolved.hole and resolved.hole.kind != "conflict":  # a missing wheel may yet arrive
            seconds = min(seconds, FAILED_BUILD_SECONDS)
        self.store.remember(key, resolved, seconds)
        return resolved

    def _load(self, key: str, environment: Environment, repro: Repro) -> Observation:
        stored = [] if self.options.rerun else self.store.runs(key)
        runs = tuple(
            run
            for run in stored
            if run.holds_for(repro) and all(self._digest_of(path) == was for path, was in run.outside.items())
        )
        with self._locks[""]:
            self._reused += len(runs)
        self._observations[key] = Observation(environment, runs, tuple(classify(run, repro) for run in runs))
        return self._observations[key]

    def _run_once(self, key: str, known: Observation, repro: Repro) -> Observation:
        assert known.environment
        self._count_run()
        label, attempts, built, result = self._label(known.environment, repro), 0, 0, None
        self.listener.started(label)
        try:
            run, attempts, built = self.worker.run(known.environment, repro)
            if self.options.rerun and not known.runs:
                self.store.add_run(key, None)
            self.store.add_run(key, run)
            result = Observation(known.environment, (*known.runs, run), (*known.outcomes, classify(run, repro)))
        except Unavailable as trouble:
            result = Observation(hole=trouble.hole)
        finally:
            with self._locks[""]:
                self._runs += attempts - 1
                self._built += built
            self.listener.finished(label, result)
        self._observations[key] = result
        return result

    def _count_run(self) -> None:
        with self._locks[""]:
            if self.interrupted:
                raise Stopped
            if self._runs >= (self.options.max_runs or float("inf")):
                raise OutOfRuns
            self._runs += 1

    def _label(self, environment: Environment, repro: Repro) -> str:
        origins = {wheel.name: wheel.origin.rpartition("@")[2][:24] for wheel in environment.wheels}
        versions = environment.packages | origins
        named = [f"{name} {versions[name]}" for name in repro.subjects if name in versions]
        if environment.tree or len(repro.subjects) > _MOST_NAMED:
            named = [f"{'build' if environment.tree else 'set'} {environment.key[:6]}"]
        return ", ".join([*named, f"Python {environment.python.short_version}"])


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

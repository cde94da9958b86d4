"""Runs of a repro, through the store and within the budget: what is known is never run again."""

import functools
import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable

from vbisect.errors import InputError, OutOfRuns
from vbisect.judges.observation import Judge, Observation
from vbisect.listener import Listener
from vbisect.machine import Worker
from vbisect.model.environment import Environment, Hole
from vbisect.model.findings import Stats
from vbisect.model.fingerprint import fingerprint
from vbisect.model.options import Options
from vbisect.model.repro import Repro, Run
from vbisect.runs.files import digest_of
from vbisect.store import Store
from vbisect.system.cache import Cache

_MOST_NAMED = 5
_PYTEST_USAGE_ERROR = 4


class Runner:
    def __init__(self, worker: Worker, store: Store, cache: Cache, listener: Listener, options: Options) -> None:
        self._worker, self._store, self._cache = worker, store, cache
        self._budget, self._rerun = options.max_runs or math.inf, options.rerun
        self.listener, self.width = listener, worker.width
        self._shell, self._started = worker.fingerprint(), time.monotonic()
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._counting = threading.Lock()
        self._known: dict[str, tuple[Run, ...] | Hole] = {}
        self._searches: set[str] = set()
        self._digest_of = functools.cache(digest_of)
        self._runs = self._reused = self._built = 0
        self.failures: list[tuple[Repro, Run]] = []

    def stats(self) -> Stats:
        environments = sum(isinstance(runs, tuple) and bool(runs) for runs in self._known.values())
        return Stats(self._runs, self._reused, environments, self._built, round(time.monotonic() - self._started, 2))

    def observe(
        self, environment: Environment, repro: Repro, judge: Judge, is_enough: Callable[[Observation], bool]
    ) -> Observation:
        key = self._key(repro, environment.key)
        with self._locks[key]:
            if key not in self._known:
                self._known[key] = self._load(key, repro)
            while not isinstance(runs := self._known[key], Hole):
                if is_enough(seen := judge(environment, runs)):
                    if seen.run and seen.outcome.kind == "fail":
                        _check_usage(repro, seen.run)
                        self.failures.append((repro, seen.run))
                    return seen
                self._known[key] = self._run_again(key, environment, repro, runs, judge)
        return Observation(hole=runs)

    def native_frames(self, environment: Environment, repro: Repro) -> tuple[str, ...]:
        key = f"frames-{self._key(repro, environment.key)}"
        frames = None if self._rerun else self._cache.recall(key, tuple[str, ...])
        if frames is None and self._runs < self._budget and self._worker.has_gdb():
            self._count_run()
            self.listener.phase("Asking gdb where it crashed")
            frames = self._worker.native_frames(environment, repro)
            self._cache.remember(key, frames)
        return frames or ()

    def visits(self, repro: Repro, search: str) -> list[dict[str, str]]:
        key = self._key(repro, search)
        if self._rerun and key not in self._searches:
            self._store.forget_visits(key)
        self._searches.add(key)
        return self._store.visits(key)

    def add_visit(self, repro: Repro, search: str, cell: dict[str, str]) -> None:
        self._store.add_visit(self._key(repro, search), cell)

    def _key(self, repro: Repro, subject: str) -> str:
        return fingerprint(self._shell, [subject, repro.key])

    def _load(self, key: str, repro: Repro) -> tuple[Run, ...]:
        stored = [] if self._rerun else [run for run in self._store.runs(key) if run.holds_for(repro)]
        runs = tuple(run for run in stored if all(self._digest_of(path) == was for path, was in run.outside.items()))
        with self._counting:
            self._reused += len(runs)
        return runs

    def _run_again(
        self, key: str, environment: Environment, repro: Repro, runs: tuple[Run, ...], judge: Judge
    ) -> tuple[Run, ...] | Hole:
        self._count_run()
        label, attempts, built, seen = _label(environment, repro), 0, 0, None
        self.listener.started(label)
        try:
            done = self._worker.run(environment, repro)
            if isinstance(done, Hole):
                seen = Observation(hole=done)
                return done
            run, attempts, built = done
            if self._rerun and not runs:
                self._store.add_run(key, None)
            self._store.add_run(key, run)
            seen = judge(environment, (*runs, run))
            return seen.runs
        finally:
            with self._counting:
                self._runs += attempts - 1
                self._built += built
            self.listener.finished(label, seen)

    def _count_run(self) -> None:
        with self._counting:
            if self._runs >= self._budget:
                raise OutOfRuns
            self._runs += 1


def _check_usage(repro: Repro, run: Run) -> None:
    if repro.is_pytest and run.status == _PYTEST_USAGE_ERROR and not re.search(r"(?m)^E  ", run.stdout + run.stderr):
        raise InputError(f"pytest refused its arguments:\n{run.stderr.strip()}", "plugins go in `with`")


def _label(environment: Environment, repro: Repro) -> str:
    origins = {wheel.name: wheel.origin.rpartition("@")[2][:24] for wheel in environment.wheels}
    versions = environment.packages | origins
    named = [f"{name} {versions[name]}" for name in repro.subjects if name in versions]
    if environment.tree or len(repro.subjects) > _MOST_NAMED:
        named = [f"{'build' if environment.tree else 'set'} {environment.key[:6]}"]
    return ", ".join([*named, f"Python {environment.python.short_version}"])

"""Runs of a repro, within the budget. Stored runs guide, and fresh ones decide."""

import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from vbisect import redaction
from vbisect.errors import InputError, OutOfRuns, OutOfTime, RefusedArguments, Stopped
from vbisect.execution.evidence import Evidence, judge_runs
from vbisect.execution.history import History
from vbisect.execution.listener import Listener
from vbisect.execution.machine import Worker
from vbisect.execution.run_label import run_label
from vbisect.judges.agreement import contradicts, runs_to_show_again, shows_outcome
from vbisect.judges.observation import Judge, Observation
from vbisect.judges.warnings import disturbance_warning, trace_warnings
from vbisect.model.environment import Environment, Hole
from vbisect.model.findings import Stats
from vbisect.model.fingerprint import fingerprint
from vbisect.model.options import Options
from vbisect.model.repro import Repro, Run
from vbisect.system.cache import Cache
from vbisect.system.threads import Turn, Turns

# What stored runs are good for: by themselves; once a run of this call bears them out; or nothing.
Reuse = Literal["alone", "confirmed", "never"]

_PYTEST_USAGE_ERROR = 4
# How pytest shows an exception, as in `E   ImportError: ...`. A broken conftest.py has the status of a usage error too.
_PYTEST_EXCEPTION_LINE = re.compile(r"(?m)^E  ")


class Disagreement(Stopped):
    """A run contradicted those of earlier calls. They are set aside, and all that was built on them must go."""


class Runner:
    """Decides when an environment needs another run, has the worker make it, and keeps count."""

    def __init__(self, worker: Worker, history: History, cache: Cache, listener: Listener, options: Options) -> None:
        self.listener = listener
        self.width = worker.width
        self._worker = worker
        self._history = history
        self._cache = cache
        self._evidence = Evidence(history, is_remote=options.is_remote)
        self._rerun = options.rerun
        self._budget = math.inf
        self._reconfirmations_left = math.inf
        if options.max_runs:
            self._budget = options.max_runs
            # The other half of the budget is for going on, so that the same command comes to an end if it is repeated.
            self._reconfirmations_left = options.max_runs // 2
        self._started = time.monotonic()
        self._time_limit = options.time_limit or math.inf
        self._key_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.RLock()
        self._turns = Turns()
        self._run_count = 0
        self._built_count = 0
        self._first_environments: dict[tuple[str, ...], Environment] = {}  # by the repro's subjects

    @property
    def revision(self) -> int:
        """Return a number that goes up when runs that were handed out are no longer believed, or are again."""
        return self._evidence.revision

    def stats(self) -> Stats:
        """Return how much work this call has done, and how much it was spared."""
        with_runs = [observation for observation in self._evidence.observations() if observation.runs]
        known = self._history.everything()
        reused = len(known.stored) + len(known.resumed)
        seconds = round(time.monotonic() - self._started, 2)
        return Stats(self._run_count, reused, len(with_runs), self._built_count, seconds)

    def warnings(self) -> list[str]:
        """Return the reasons to doubt this call's runs: the first disturbance, and what their traces show."""
        known = self._history.everything().where(self._evidence.is_believed)
        warnings = []
        if disturbed := self._evidence.disturbed:
            observation, outcome = disturbed[0]
            warnings.append(disturbance_warning(observation, outcome))
        warnings.extend(trace_warnings(known.resumed + known.fresh))
        return warnings

    def notes(self) -> list[str]:
        """Return what the reader should know of the runs of earlier calls."""
        if self._history.is_set_aside:
            return ["a run disagreed with the stored ones, so they were set aside and the search started afresh"]
        if self._history.everything().resumed:
            return ["this call resumed an unfinished one, whose runs count as its own"]
        return []

    def observe(
        self,
        environment: Environment,
        repro: Repro,
        judge: Judge,
        is_enough: Callable[[Observation], bool],
        *,
        alone: bool = False,
        patient: bool = True,
        reuse: Reuse = "confirmed",
    ) -> Observation:
        """Return the observation of an environment, after running the repro until `is_enough` accepts it.

        With `alone`, at least one of its runs had the machine to itself. A second run always does.
        Unless `patient`, a first run may be taken for a hang early, once the repro is known to hang somewhere.
        Raises Disagreement if a run contradicts those of an earlier call.
        """
        key = self._history.key(repro, environment.key)
        # While stored runs are being loaded, a flaky cell looks like a disturbed one for want of the others.
        only_loads = is_enough(Observation(environment))
        with self._key_locks[key]:
            if self._history.load(key, repro):
                self._evidence.learn(key, environment, judge)

            while not self._evidence.observation(key).hole:
                self._check_agreement(key, environment, repro, judge)
                observation = self._judge_believed_runs(key, environment, judge, reuse)
                ran_alone = _ran_alone(observation, patient=patient)
                may_be_flaky = not only_loads and self._evidence.may_be_flaky(key)
                has_enough_runs = is_enough(observation) and (ran_alone or not alone) and not may_be_flaky
                if has_enough_runs and self._is_final(observation, repro, reuse):
                    return observation

                is_rerun = bool(observation.runs)
                needs_run_alone = not ran_alone and (alone or is_rerun)
                next_alone = bool(self._evidence.disturbed) or needs_run_alone
                self._run_once(key, environment, repro, judge, alone=next_alone, patient=patient or is_rerun)
            return self._evidence.observation(key)

    def native_frames(self, environment: Environment, repro: Repro, crash: Run) -> tuple[str, ...]:
        """Return the native frames of a crash, from the cache or a run under gdb. There may be none."""
        key = "frames-" + fingerprint(self._history.key(repro, environment.key), crash.signal, crash.site)
        if not (self._rerun or self._history.is_set_aside):
            cached = self._cache.recall(key, tuple[str, ...])
            if cached is not None:
                return cached
        if self._run_count >= self._budget or not self._worker.has_gdb():
            return ()

        self._count_run()
        self.listener.phase("Asking gdb where it crashed")
        with self._turns.take(alone=True):
            frames = self._worker.native_frames(environment, replace(repro, withheld=tuple(self._evidence.commands)))
        self._cache.remember(key, tuple(map(redaction.redact, frames)))
        return frames

    def anticipate(self, environment: Environment, repro: Repro) -> None:
        """Learn which commands the packages under test have in an environment, before any run shows it."""
        self._evidence.learn_commands(self._worker.commands(environment, repro.subjects))

    def visits(self, repro: Repro, search: str) -> list[dict[str, str]]:
        """Return the cells that this search has looked at, in any call."""
        return self._history.visits(repro, search)

    def add_visit(self, repro: Repro, search: str, cell: dict[str, str]) -> None:
        """Note that the search looks at the cell."""
        self._history.add_visit(repro, search, cell)

    def _judge_believed_runs(self, key: str, environment: Environment, judge: Judge, reuse: Reuse) -> Observation:
        """Return the observation of those runs of the key that are believed, and that `reuse` allows."""
        known = self._history.runs(key).where(self._evidence.is_believed)
        if reuse == "never":
            known = known._replace(stored=())
        return judge_runs(judge, environment, known)

    def _is_final(self, observation: Observation, repro: Repro, reuse: Reuse) -> bool:
        """Return whether an observation with enough runs can be handed out, or must first be confirmed by a fresh one.

        Raises InputError if it is final, and shows that pytest refused its arguments.
        """
        usage_error = _usage_error(repro, observation)
        if reuse == "alone" and not usage_error:
            return True
        if self._needs_confirming(observation):
            return False
        if usage_error:
            raise usage_error
        return True

    def _needs_confirming(self, observation: Observation) -> bool:
        """Return whether only earlier calls saw the outcome, so that it must run once more.

        A flaky failure gets several runs to show again. If it does not, that is a disagreement.
        """
        earlier_count = observation.stored + observation.resumed
        if not earlier_count or shows_outcome(observation, earlier_count):
            return False
        if not shows_outcome(observation, observation.stored):
            if self._is_overdue(observation, observation.stored):
                raise self._start_over()
            return True
        if self._is_overdue(observation, earlier_count) and self._history.may_drop_resumed:
            raise self._start_over()
        with self._lock:
            self._reconfirmations_left -= 1
            return self._reconfirmations_left >= 0

    def _is_overdue(self, observation: Observation, earlier_count: int) -> bool:
        """Return whether the outcome of the first so many runs has had enough later runs in which to show again."""
        later_count = len(observation.runs) - earlier_count
        return later_count >= runs_to_show_again(observation.outcome, earlier_count, self._evidence.observations())

    def _check_agreement(self, key: str, environment: Environment, repro: Repro, judge: Judge) -> None:
        """Raise Disagreement if a run of the environment contradicts those of an earlier call."""
        known = self._history.runs(key).where(self._evidence.can_be_contradicted)
        splits = [(known.stored, known.resumed + known.fresh)]
        if known.resumed and self._history.may_drop_resumed:
            splits.append((known.stored + known.resumed, known.fresh))
        for earlier, all_later in splits:
            later = tuple(filter(self._evidence.is_believed, all_later))
            if not (earlier and later):
                continue
            outcomes = judge(environment, earlier + later).outcomes
            earlier_outcomes = outcomes[: len(earlier)]
            later_outcomes = outcomes[len(earlier) :]
            if repro.compare == "output":  # judged together, two outputs would read as one with noise in it
                earlier_outcomes = judge(environment, earlier).outcomes
            if contradicts(later_outcomes, earlier_outcomes, self._evidence.observations()):
                raise self._start_over()

    def _start_over(self) -> Disagreement:
        """Forget all that earlier calls have taught, and return the exception that unwinds the work."""
        with self._lock:
            if not self._history.is_set_aside:
                self._evidence.set_aside_earlier_calls()
                self.listener.announce("a run disagrees with the stored ones; starting afresh")
        return Disagreement()

    def _run_once(
        self, key: str, environment: Environment, repro: Repro, judge: Judge, *, alone: bool, patient: bool
    ) -> None:
        """Have the worker run the repro, and add the run, or the hole, to what is known."""
        first_environment = self._first_environments.setdefault(repro.subjects, environment)
        label = run_label(environment, repro, first_environment)
        attempts = 0
        built = 0
        observation = None
        if repro.compare not in ("time", "memory"):  # a run that is measured must not compete with an install
            self._worker.prepare(environment)
        with self._turns.take(alone=alone and self.width > 1) as turn:
            self._count_run()
            self.listener.started(label)
            try:
                limited = self._with_limits(repro, patient=patient)
                execution = self._worker.run(environment, limited)
                if isinstance(execution, Hole):
                    observation = self._evidence.learn_hole(key, execution)
                else:
                    run, attempts, built = execution
                    redaction.hide(run.secrets)
                    self._history.add(key, self._with_conditions(run, repro, limited, turn))
                    observation = self._evidence.learn(key, environment, judge)
            finally:
                with self._lock:
                    self._run_count += attempts - 1  # one was counted beforehand
                    self._built_count += built
                self.listener.finished(label, observation)

    def _with_limits(self, repro: Repro, *, patient: bool) -> Repro:
        """Return the repro as it is to run: without the user's commands, and with less time unless `patient`."""
        timeout = repro.timeout
        if not patient:
            timeout = self._evidence.early_timeout.limit(repro.timeout)
        return replace(repro, withheld=tuple(sorted(self._evidence.commands)), timeout=timeout)

    def _with_conditions(self, run: Run, repro: Repro, limited: Repro, turn: Turn) -> Run:
        """Return the run, marked with how it was made. `limited` is the repro as it ran."""
        return replace(
            run,
            alone=self.width == 1 or not turn.crowded,
            timed_out_early=run.stopped == "timeout" and limited.timeout < repro.timeout,
            withheld=limited.withheld,
        )

    def _count_run(self) -> None:
        """Take one run from the budget. Raises OutOfRuns if none is left."""
        with self._lock:
            if self._run_count >= self._budget:
                raise OutOfRuns
            if time.monotonic() - self._started > self._time_limit:
                raise OutOfTime
            self._run_count += 1


def _ran_alone(observation: Observation, *, patient: bool) -> bool:
    """Return whether a run had the machine to itself. If `patient`, one that timed out early does not count."""
    runs_alone = [run for run in observation.runs if run.alone]
    if patient:
        return any(not run.timed_out_early for run in runs_alone)
    return bool(runs_alone)


def _usage_error(repro: Repro, observation: Observation) -> InputError | None:
    """Return the error for the user if pytest refused its arguments."""
    run = observation.run
    if not run or not repro.is_pytest:
        return None
    if observation.outcome.kind != "fail" or run.status != _PYTEST_USAGE_ERROR:
        return None
    if _PYTEST_EXCEPTION_LINE.search(run.stdout + run.stderr):
        return None
    complaint = redaction.redact(run.stderr.strip())
    return RefusedArguments(f"pytest refused its arguments:\n{complaint}", "plugins go in `with`")

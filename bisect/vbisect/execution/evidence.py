"""What the runs so far say of each other, and so which of them are believed.

A run stops counting if runs side by side turn out to disturb each other, if giving up early on a hang turns out to be
unsound, or if it could reach the user's own copy of a command under test.
"""

import dataclasses
import shutil
import threading
from collections.abc import Collection

from vbisect.execution.history import History, KnownRuns
from vbisect.judges.disturbance import disturbed
from vbisect.judges.early_timeout import EarlyTimeout
from vbisect.judges.observation import Judge, Observation
from vbisect.model.environment import Environment, Hole
from vbisect.model.outcome import Outcome
from vbisect.model.repro import Run
from vbisect.search.repeats import confirming_runs
from vbisect.system.variables import neutral_variables


class Evidence:
    """Holds an observation for each key of the history, made of all its runs, believed or not."""

    def __init__(self, history: History, *, is_remote: bool) -> None:
        self._history = history
        self._is_remote = is_remote
        self._lock = threading.RLock()
        self._observations: dict[str, Observation] = {}
        self._judges: dict[str, Judge] = {}  # of those observations
        self.disturbed: list[tuple[Observation, Outcome]] = []  # outcomes that showed only beside other runs
        self.commands: frozenset[str] = frozenset()  # that some release under test has
        self._users_commands: frozenset[str] = frozenset()  # those of them that the user has too
        self.early_timeout = EarlyTimeout()
        self.revision = 0  # goes up when runs that were handed out are no longer believed, or are again

    def observation(self, key: str) -> Observation:
        """Return the observation of a key that was learnt."""
        return self._observations[key]

    def observations(self) -> list[Observation]:
        """Return the observations of all keys."""
        return list(self._observations.values())

    def is_believed(self, run: Run) -> bool:
        """Return whether a run counts, by what is known now of hangs, of disturbances and of commands."""
        if run.timed_out_early and not self.early_timeout.is_sound:
            return False
        if self.disturbed and not run.alone:
            return False
        return not _could_reach_any(run, self._users_commands)

    def can_be_contradicted(self, run: Run) -> bool:
        """Return whether a run got its full time and none of the user's commands, so that others should agree."""
        return not run.timed_out_early and not _could_reach_any(run, self._users_commands)

    def may_be_flaky(self, key: str) -> bool:
        """Return whether the key's failure was put down to a disturbance, but needs more runs to be sure of that.

        A rare failure looks like a disturbance too, so the first to seem one is given more runs to show itself.
        """
        observation = self._observations[key]
        suspects = [suspect for suspect, outcome in self.disturbed if outcome.failed]
        if not any(suspect is observation for suspect in suspects):
            return False
        most_runs = 3 * confirming_runs(observation.tally.seconds) - 3
        return all(_count_runs_alone(suspect) < most_runs for suspect in suspects)

    def learn(self, key: str, environment: Environment, judge: Judge) -> Observation:
        """Take in what the key's runs say of other runs, and return the observation of them all."""
        with self._lock:
            observation = judge_runs(judge, environment, self._history.runs(key))
            self._observations[key] = observation
            self._judges[key] = judge

            was_sound = self.early_timeout.is_sound
            self.early_timeout = self.early_timeout.after(observation.runs)
            became_unsound = was_sound and not self.early_timeout.is_sound

            was_disturbed = bool(self.disturbed)
            if len(set(observation.outcomes)) > 1:
                self.disturbed = disturbed(self._observations.values())
            disturbance_changed = was_disturbed != bool(self.disturbed)

            if became_unsound or disturbance_changed:
                self.revision += 1
            for run in observation.runs:
                self.learn_commands(run.trace.commands)
            return observation

    def learn_hole(self, key: str, hole: Hole) -> Observation:
        """Note that the key's environment cannot be had, and return the observation that says so."""
        observation = Observation(hole=hole)
        with self._lock:
            self._observations[key] = observation
        return observation

    def set_aside_earlier_calls(self) -> None:
        """Drop the runs of earlier calls from the history, and learn anew from those that are left."""
        with self._lock:
            self._history.set_aside()
            self.early_timeout = EarlyTimeout()
            for key, before in list(self._observations.items()):
                if before.environment:
                    after = judge_runs(self._judges[key], before.environment, self._history.runs(key))
                    self._observations[key] = after
                    self.early_timeout = self.early_timeout.after(after.runs)
            self.disturbed = disturbed(self._observations.values())
            self.revision += 1

    def learn_commands(self, commands: Collection[str]) -> None:
        """Note the commands that a release has. Runs that could reach the user's own copy of one stop counting."""
        with self._lock:
            if self._casts_doubt(set(commands) - self.commands):
                self.revision += 1

    def _casts_doubt(self, new_commands: set[str]) -> bool:
        """Take in commands that were not known, and return whether that casts doubt on any run."""
        self.commands |= new_commands

        if new_commands and not self._is_remote:  # a remote worker's PATH is not known, so it may have them all
            path = neutral_variables()["PATH"]
            new_commands = {name for name in new_commands if shutil.which(name, path=path)}
        if not new_commands:
            return False
        self._users_commands |= new_commands
        for other in self._observations.values():
            if any(_could_reach_any(run, new_commands) for run in other.runs):
                return True
        return False


def judge_runs(judge: Judge, environment: Environment, known: KnownRuns) -> Observation:
    """Return the judge's observation, which also says how many of its runs are of earlier calls."""
    observation = judge(environment, known.all)
    return dataclasses.replace(observation, stored=len(known.stored), resumed=len(known.resumed))


def _could_reach_any(run: Run, users_commands: Collection[str]) -> bool:
    """Return whether the run could reach the user's own copy of a command that its cell lacked."""
    return any(name not in run.trace.commands and name not in run.withheld for name in users_commands)


def _count_runs_alone(observation: Observation) -> int:
    """Return how many of the runs had the machine to themselves."""
    return len([run for run in observation.runs if run.alone])

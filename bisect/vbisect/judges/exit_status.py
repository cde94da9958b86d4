"""The judge that goes by how a run ended."""

import functools
import re

from vbisect.judges import crashes, signatures
from vbisect.judges.observation import Observation, skip_reason
from vbisect.model.environment import Environment
from vbisect.model.outcome import PASS, SKIP, Outcome
from vbisect.model.repro import Repro, Run


class ExitStatus:
    """Fails a run that ends badly. The pattern `match` says which failures are the wanted one."""

    def __init__(self, repro: Repro, match: str = "") -> None:
        self._match = match
        self._classify = functools.cache(lambda run: classify(run, repro))

    def __call__(self, environment: Environment, runs: tuple[Run, ...]) -> Observation:
        """Return the observation of an environment's runs."""
        outcomes = tuple(map(self._classify, runs))
        is_wanted_failure = any(
            outcome.failed and matches(self._match, outcome, run) for outcome, run in zip(outcomes, runs)
        )
        return Observation(environment, runs, outcomes, is_wanted_failure=is_wanted_failure)


def classify(run: Run, repro: Repro) -> Outcome:
    """Return the outcome of one run."""
    if skip_reason(run):
        return SKIP
    if run.stopped == "timeout":
        return Outcome("timeout", f"still running after {repro.timeout:g} s")
    if run.stopped == "memory":
        return Outcome("fail", f"stopped at the memory limit of {(run.max_memory or 0) / 2**20:g} MB")
    if run.status == 0 or run.stopped == "cpu":  # only a comparison stops it for that, and judges it
        return PASS
    if _fails_only_by_excused_tests(run):
        return PASS
    if signal := crashes.signal_of(run, repro):
        return Outcome("crash", signatures.of_crash(signal, run.site))
    return Outcome("fail", signatures.of_failure(run))


def _fails_only_by_excused_tests(run: Run) -> bool:
    """Return whether unittest ran to its end, and all its failures are excused. It cannot be told to skip them."""
    results = run.tests
    if not (results and results.is_printed and results.is_complete) or results.errors:
        return False
    return run.status > 0 and "excused" in results.outcomes.values()


def matches(pattern: str, outcome: Outcome, run: Run) -> bool:
    """Return whether the pattern is found in a run's signature or in what it printed."""
    return any(re.search(pattern, text, re.MULTILINE) for text in (outcome.signature, run.stderr, run.stdout))

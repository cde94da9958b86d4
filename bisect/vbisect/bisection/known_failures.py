"""Setting aside the tests that fail on the good side, so that the command's exit status can judge all else."""

from typing import NamedTuple

from vbisect.execution.probe import Probe
from vbisect.judges.known_failures import failure_before_testing, known_failures, missing_test_dependency
from vbisect.judges.observation import Observation
from vbisect.judges.tests import function_of
from vbisect.model.environment import Environment
from vbisect.model.repro import Repro, Run
from vbisect.search.repeats import confirming_runs

_MOST_ROUNDS = 6  # each flaky test that shows itself costs one


class SuiteBaseline(NamedTuple):
    """A baseline says what the good side's suite does without any change."""

    probe: Probe  # which excuses its failures
    first: Observation  # with nothing excused
    missing_dependency: str = ""  # why nothing can be asked of the suite, if so
    never_ran: str = ""  # why it cannot vouch for a bound or a pin, if so


def set_up_hint(repro: Repro) -> str:
    """Return what to do about tests that lack a package."""
    hint = "add what the tests need with --group, --extra or --with"
    if repro.is_pytest:
        return f"{hint}, or leave them out with pytest's --ignore"
    return f"{hint}, or give a command that leaves them out"


def find_baseline(probe: Probe, good: Environment, *, is_thorough: bool = True) -> SuiteBaseline:
    """Run the good side until it passes with its failures excused, or shows no new ones, and return the baseline.

    If it `is_thorough`, the whole suite runs several times, so that flaky tests show too.
    """
    first = probe.observe(good)
    if probe.repro.compare not in (None, "warnings") or not first.run:
        return SuiteBaseline(probe, first)
    results = first.run.tests
    if not (results and results.outcomes):
        return SuiteBaseline(probe, first)
    if missing := missing_test_dependency(first.runs):
        return SuiteBaseline(probe, first, missing_dependency=missing)
    if not results.passed:  # nothing would be left
        return SuiteBaseline(probe, first)

    count = 1
    if is_thorough:
        count = confirming_runs(first.tally.seconds)
    runs: list[Run] = []
    latest = probe.confirm(good, count)
    for _ in range(_MOST_ROUNDS):
        if not (latest.outcome.failed and latest.failed_tests):
            break
        runs += with_second_look(probe, latest)
        probe = probe.excusing(known_failures(runs))
        latest = probe.confirm(good, count)
    return SuiteBaseline(probe, first, never_ran=failure_before_testing(runs))


def with_second_look(probe: Probe, failing: Observation) -> tuple[Run, ...]:
    """Return the runs of a failing suite, with enough to show the tests whose parameters differ from run to run."""
    assert failing.environment
    functions = {function_of(node) for node in failing.failed_tests if function_of(node) != node}
    if not functions or len(failing.runs) > 1:
        return failing.runs
    return failing.runs + probe.selecting(functions).observe(failing.environment).runs

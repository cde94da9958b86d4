"""The check that comes first in `blame` and `commits`: that the good end passes, and the bad one fails."""

import operator
from typing import NamedTuple

from vbisect.bisection.regression_hints import RegressionHints, find_regression_hints
from vbisect.bisection.scanning import passes_needed
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation
from vbisect.judges.warnings import foreign_import_warning
from vbisect.model.environment import Environment
from vbisect.model.interpreter import Interpreter


class Ends(NamedTuple):
    """These are the two ends of a range, as they behaved when they were checked."""

    good: Observation
    bad: Observation
    passes: int  # in a row, before an environment counts as passing
    pythons: tuple[Interpreter, Interpreter]
    inconclusive: str  # why there is nothing to search, if so
    regression_hints: RegressionHints = ()


def check_ends(probe: Probe, good: Environment, bad: Environment) -> Ends:
    """Run both ends until their outcomes can be believed, and return them."""
    probe.listener.phase("Checking the two ends")
    good_end, bad_end = probe.parallel_map(probe.observe, [good, bad])
    if bad_end.outcome.passed:  # it may fail only sometimes
        bad_end = probe.confirm(bad, probe.confirming_runs(bad_end))
    good_runs = probe.confirming_runs(good_end)

    passes = _rerun_both(probe, good, good_runs, bad_end)
    good_end = probe.confirm(good, max(passes, good_runs))
    bad_end = probe.confirm(bad)

    hints: RegressionHints = ()
    if not probe.repro.compare:
        hints = find_regression_hints(probe, {"the good side": good_end, "the bad side": bad_end}, may_run=True)
    return Ends(good_end, bad_end, passes, (good.python, bad.python), _why_inconclusive(good_end, bad_end), hints)


def newly_red_ends(probe: Probe, good: Environment, bad: Environment) -> Ends | None:
    """Return the ends after one run of each, if the good one passes and some tests fail at the other; or None.

    A suite is slow. Each of those tests is run again by itself, at both ends, before anything rests on it.
    """
    good_end = probe.observe(good)
    if probe.repro.compare or not (good_end.outcome.passed and good_end.run and good_end.run.tests):
        return None
    probe.listener.phase("Running the tests on the bad side")
    good_end = probe.confirm(good)
    bad_end = probe.confirm(bad)
    if bad_end.outcome.kind != "fail" or not bad_end.failed_tests or _why_inconclusive(good_end, bad_end):
        return None
    return Ends(good_end, bad_end, probe.passes, (good.python, bad.python), "")


def _rerun_both(probe: Probe, good: Environment, good_runs: int, bad_end: Observation) -> int:
    """Run both ends again, at the same time, and return the passes in a row that rule the bad end's failure out."""

    def rerun_good() -> int:
        """Run the good end again, and return 1: it asks for no more passes than that."""
        probe.confirm(good, good_runs)
        return 1

    def rerun_bad() -> int:
        """Run the bad end again if it fails, and return the passes that its rate of failure calls for."""
        if bad_end.outcome.failed:
            return passes_needed(probe, bad_end)
        return 1

    return max(probe.parallel_map(operator.call, [rerun_good, rerun_bad]))


def _why_inconclusive(good: Observation, bad: Observation) -> str:
    """Return why there is nothing to search between the two, or nothing."""
    for label, end in (("good", good), ("bad", bad)):
        if end.outcome.is_hole:
            return f"the {label} side cannot run: {end.reason}"
    if foreign := foreign_import_warning([good, bad]):
        return foreign
    if good.outcome.kind == "timeout":
        return f"the good side was {good.outcome.signature}; if it is only slow, raise --timeout"
    if good.outcome.failed and not bad.outcome.passed:
        return f"the good side fails too: {good.message}"
    if bad.outcome.passed and bad.excused:
        return (
            f"what fails on the bad side, such as {min(bad.excused)}, fails on the good side too;"
            " the break is older, so give an earlier --good"
        )
    if bad.outcome.passed and (good.outcome.failed or good.excused):
        return "the good side fails, and the bad side passes; swap them"
    if bad.outcome.passed and bad.measurement:
        baseline = bad.measurement.baseline
        return baseline.why_undetectable or f"the bad side's {baseline.compare} is like the good side's"
    if bad.outcome.passed:
        return "the bad side passes; if it fails only sometimes, raise --repeat"
    if not bad.is_wanted_failure:
        return "the bad side's failure does not match `match`"
    return ""

"""Measuring the reference: the cell whose output, time, memory or warnings all others are compared with.

A *warm* run is one that did not have to compile bytecode. Only those count for time and memory.
"""

import time
from collections.abc import Sequence

from vbisect.bisection.grid_search import Space
from vbisect.bisection.scanning import scan
from vbisect.bisection.startup import startup_caveats
from vbisect.errors import Inconclusive, MachineError
from vbisect.execution.probe import Probe, Target
from vbisect.judges.clock import next_second
from vbisect.judges.measures import UsageJudge, warm_usages
from vbisect.judges.new_warnings import WarningsJudge
from vbisect.judges.observation import Observation
from vbisect.judges.output import OutputJudge, clock_of
from vbisect.model.matrix import Matrix
from vbisect.model.outcome import PASS
from vbisect.model.repro import Run
from vbisect.planning.plan import Plan
from vbisect.search.repeats import confirming_runs

_SHORT_TIMEOUT = 10.0  # for a repro that may never end
# A run is stopped at so many times the tolerance, but no sooner than so many seconds past the reference's time.
_CPU_LIMIT_FACTOR = 4
_LEAST_EXTRA_CPU = 5.0


def with_reference(probe: Probe, matrix: Matrix, target: Target) -> Probe | None:
    """Return a probe that compares with the target, if the matrix compares anything. It is None unless that exits 0."""
    if not matrix.compare:
        return probe
    probe.listener.phase("Measuring the reference")
    first_probe = probe
    if matrix.compare == "memory" and "timeout" not in matrix.places:  # the user has set no timeout
        first_probe = probe.with_judge(probe.judge, timeout=_SHORT_TIMEOUT)
    # What a stored run printed on another day would be learnt as noise, and hide a change.
    fresh_probe = probe.without_stored_runs()
    first = first_probe.without_stored_runs().observe(target)

    if matrix.compare == "memory" and first.outcome.kind == "timeout":
        return _comparing_endless_memory(first_probe, target, first, matrix.tolerance)
    if not first.outcome.passed:
        return None
    if matrix.compare == "warnings":
        return probe.with_judge(WarningsJudge(probe.judge, first, matrix.match))
    if matrix.compare != "output" and not first.runs[0].usage:
        raise MachineError(f"{matrix.compare} cannot be measured on this system", "run on Linux or macOS")

    count = 2 * confirming_runs(first.tally.seconds) - 2
    if matrix.compare == "memory":
        count = 2
    if matrix.compare == "output":
        reference = _output_reference(fresh_probe, target, count)
    else:
        reference = _usage_reference(fresh_probe, target, count)
    if reference is None:
        return None

    if matrix.compare == "output":
        return probe.with_judge(OutputJudge(probe.judge, reference, matrix.match))
    if matrix.compare == "memory":
        return probe.with_judge(UsageJudge(probe.judge, "memory", reference, matrix.tolerance))
    return _comparing_time(probe, reference, matrix.tolerance)


def with_oldest_reference(probe: Probe, plan: Plan) -> Probe:
    """Return a probe that compares with the oldest cell of a plan that exits 0, or the same probe if none does."""
    labelled_grid = plan.labelled_grid
    matrix = plan.matrix
    if labelled_grid.runnable:
        oldest = labelled_grid.grid.first(labelled_grid.runnable)
        if comparing := with_reference(probe, matrix, plan.request(oldest)):
            return comparing

    search = scan(probe, Space(labelled_grid, plan.request, plan.key))
    if passing := search.state.regions.get(PASS):
        oldest = labelled_grid.grid.first(passing)
        if comparing := with_reference(probe, matrix, plan.request(oldest)):
            return comparing

    if matrix.known_good:
        hint = "name a cell that works; `vbisect show` tells why this one does not"
        raise Inconclusive("the known-good cell does not exit 0 here", hint, matrix.places.get("known-good", ""))
    return probe


def wait_for_the_clock(runs: Sequence[Run]) -> bool:
    """Return whether one more run is needed to show if a printed time moves, once the next second has begun.

    It may be an hour from now, or now in some other zone, and yet be the same in runs that share a second.
    """
    moment = next_second(runs)
    if moment is None or not clock_of(runs).has_doubts:
        return False
    time.sleep(min(1, max(0, moment - time.time())))  # a worker's clock may be far from this one
    return True


def _output_reference(probe: Probe, target: Target, count: int) -> Observation | None:
    """Return the target's first `count` runs, or one more if it may print the time. It is None unless they pass."""
    observation = probe.observe(target, count)
    if observation.outcome.passed and wait_for_the_clock(observation.runs[:count]):
        count += 1
        observation = probe.observe(target, count)
    if not observation.outcome.passed:
        return None
    return _first_runs(probe, observation, count)


def _usage_reference(probe: Probe, target: Target, count: int) -> Observation | None:
    """Return the target's first runs, of which `count` are warm. It is None unless they pass."""
    observation = probe.observe(target, count)
    while observation.outcome.passed and len(warm_usages(observation.runs)) < count:
        observation = probe.observe(target, len(observation.runs) + 1)
    if not observation.outcome.passed:
        return None
    kept = count
    while len(warm_usages(observation.runs[:kept])) < count:
        kept += 1
    return _first_runs(probe, observation, kept)


def _first_runs(probe: Probe, observation: Observation, count: int) -> Observation:
    """Return an observation with its later runs left out, so that the same call judges in the same way again."""
    assert observation.environment
    return probe.judge(observation.environment, observation.runs[:count])


def _comparing_time(probe: Probe, reference: Observation, tolerance: float) -> Probe:
    """Return a probe that compares CPU time with the reference, and stops a run that is far slower."""
    caveats = startup_caveats(probe, reference)
    judge = UsageJudge(probe.judge, "time", reference, tolerance, caveats=caveats)
    max_cpu = max(_CPU_LIMIT_FACTOR * tolerance * judge.best, judge.best + _LEAST_EXTRA_CPU)
    return probe.with_judge(judge, max_cpu=max_cpu)


def _comparing_endless_memory(probe: Probe, target: Target, reference: Observation, tolerance: float) -> Probe:
    """Return a probe that compares the memory of a repro that runs until it is stopped."""
    while not warm_usages(reference.runs):
        reference = probe.observe(target, len(reference.runs) + 1)
    return probe.with_judge(UsageJudge(probe.judge, "memory", reference, tolerance, endless=True))

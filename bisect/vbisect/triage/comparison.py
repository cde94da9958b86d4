"""Whether two cells that both exit 0 differ in output, time or memory as a report describes."""

import math

from vbisect.bisection.reference import with_reference
from vbisect.bisection.startup import timing_of
from vbisect.judges.measures import Timing, warm_usages
from vbisect.judges.output import output_of
from vbisect.judges.tracebacks import tracebacks_in
from vbisect.model.repro import Compare
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.matching import escaped
from vbisect.triage.output_change import ReportedSides, pattern_of_change
from vbisect.triage.reading.symptom import Symptom

_LARGEST_RATIO = 100


def runner_telling_apart(
    runner: DraftRunner, compare: Compare, good: DraftCell, bad: DraftCell, symptom: Symptom, sides: ReportedSides
) -> DraftRunner | None:
    """Return a runner under which `good` passes and `bad` fails, or None if they do not differ as reported."""
    before, after = runner.probe.parallel_map(runner.observe, [good, bad])
    if not before.run or not after.run:
        return None
    script = runner.draft.script
    is_good_newer = good.is_newer_than(bad)
    if compare == "output":
        outputs = output_of(before.run), output_of(after.run)
        if not _may_differ_as_reported(symptom, script, *outputs, sides, is_good_newer=is_good_newer):
            return None

    runner = runner.with_keys(compare=compare, known_good=good.labels)
    probe = with_reference(runner.probe, runner.matrix, runner.with_imports(good).request)
    if probe is None:
        return None
    before = probe.observe(runner.with_imports(good).request)
    after = probe.observe(runner.with_imports(bad).request)
    if not before.measurement or not after.measurement:
        return None
    if not after.outcome.failed or after.measurement.baseline.why_undetectable:
        return None

    if compare == "output":
        good_output = str(before.measurement.value)
        bad_output = str(after.measurement.value)
        pattern = pattern_of_change(symptom, script, good_output, bad_output, sides, is_good_newer=is_good_newer)
        if pattern is None:
            return None
        return runner.with_keys(match=pattern or escaped(after.outcome.signature))

    tolerance = runner.matrix.tolerance
    is_timed_exactly = compare == "time" and bool(warm_usages(after.runs)) and not after.measurement.at_least
    must_be_slower_at_work = is_timed_exactly and not symptom.is_of_imports
    if must_be_slower_at_work and not _is_slower_at_work(timing_of(probe, before), timing_of(probe, after), tolerance):
        return None
    # Halfway, so that the boundary is the reported jump and not some small one before it.
    ratio = min(after.measurement.ratio or 1, _LARGEST_RATIO)
    halfway = round(math.sqrt(ratio), 1)
    return runner.with_keys(match=f"^{after.outcome.signature}$", tolerance=max(tolerance, halfway))


def _may_differ_as_reported(
    symptom: Symptom, script: str, good: str, bad: str, sides: ReportedSides, *, is_good_newer: bool
) -> bool:
    """Return whether two outputs are worth the runs that tell their noise from their difference."""
    if sides == "both":
        return good != bad
    # Where its exit status is ignored, a command that cannot run on an old release would seem to work there.
    if tracebacks_in(good) and not tracebacks_in(bad):
        return False
    return pattern_of_change(symptom, script, good, bad, sides, is_good_newer=is_good_newer) is not None


def _is_slower_at_work(good: Timing, bad: Timing, tolerance: float) -> bool:
    """Return whether most of a slowdown comes after start-up.

    Imports get slower with most releases, which is seldom what a report means.
    """
    good_work = good.total - good.startup
    bad_work = bad.total - bad.startup
    return bad_work > tolerance * good_work and bad_work - good_work > (bad.total - good.total) / 2

"""The check that comes first in `blame` and `commits`: that the good end passes, and the bad one fails."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from vbisect.jobs.describing import blank_findings, cell_result, cell_warnings
from vbisect.jobs.scanning import passes_needed
from vbisect.lab import Lab
from vbisect.model.environment import Environment
from vbisect.model.findings import Findings
from vbisect.model.matrix import Matrix
from vbisect.model.repro import Repro
from vbisect.outcomes.classify import matches
from vbisect.outcomes.observation import Observation
from vbisect.search.repeats import confirming_runs


class Ends(NamedTuple):
    good: Observation
    bad: Observation
    passes: int  # in a row, before an environment counts as passing
    trouble: str  # why there is nothing to search, if so


def check_ends(lab: Lab, repro: Repro, matrix: Matrix, good: Environment, bad: Environment) -> Ends:
    lab.listener.phase("Checking the two ends")
    first, failing = lab.parallel(lambda environment: lab.observe(environment, repro), [good, bad])
    if failing.outcome.passed:
        failing = lab.observe(
            bad, repro, max(matrix.repeat, confirming_runs(failing.tally.seconds)), until_failure=True
        )
    passes = passes_needed(lab, repro, failing, matrix.repeat) if failing.outcome.failed else 1
    runs = max(passes, confirming_runs(first.tally.seconds))
    passing, failing = lab.observe(good, repro, runs, until_failure=True), lab.observe(bad, repro)
    return Ends(passing, failing, passes, _trouble(passing, failing, matrix.match))


def ends_findings(lab: Lab, job: str, repro: Repro, ends: Ends) -> Findings:
    """A report whose only cells are the two ends."""
    sides = {"good": ends.good, "bad": ends.bad}
    pythons = [seen.environment.python for seen in sides.values() if seen.environment]
    blank = blank_findings(lab, job, repro, pythons)
    return replace(
        blank,
        axes={"side": tuple(sides)},
        cells=tuple(cell_result({"side": label}, seen, repro) for label, seen in sides.items()),
        warnings=(*blank.warnings, *cell_warnings(sides.values())),
        inconclusive=ends.trouble,
    )


def _trouble(good: Observation, bad: Observation, match: str) -> str:
    for label, seen in (("good", good), ("bad", bad)):
        if seen.outcome.is_hole:
            return f"the {label} side cannot run: {seen.reason}"
    if good.outcome.failed:
        return "the good side fails" + (", and the bad side passes; swap them" if bad.outcome.passed else " too")
    if bad.outcome.passed:
        return "the bad side passes; if it fails only sometimes, raise --repeat"
    if not any(outcome.failed and matches(match, outcome, run) for outcome, run in zip(bad.outcomes, bad.runs)):
        return f"the bad side's failure does not match `{match}`"
    return ""

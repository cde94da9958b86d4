"""From a recorded run to its outcome."""

from __future__ import annotations

import re

from vbisect.model.outcome import PASS, SKIP, Outcome
from vbisect.model.repro import Repro, Run
from vbisect.outcomes import crashes, signatures

SKIP_STATUS = 125
_PYTEST_FOUND_NO_TESTS = 5


def classify(run: Run, repro: Repro) -> Outcome:
    if skip_reason(run):
        return SKIP
    if run.stopped == "timeout":
        return Outcome("timeout", f"still running after {repro.timeout:g} s")
    if run.stopped == "memory":
        return Outcome("fail", f"stopped at the memory limit of {(run.max_memory or 0) / 2**20:g} MB")
    if run.status == 0:
        return PASS
    if signal := crashes.signal_of(run, repro):
        site = crashes.site(run, repro)
        return Outcome("crash", f"{signal} at `{site}`" if site else signal)
    return Outcome("fail", signatures.of_failure(run))


def skip_reason(run: Run) -> str:
    if run.stopped:
        return "the cell has no such command" if run.stopped == "missing" else ""
    if run.status == SKIP_STATUS:
        said = (run.stderr.strip() or run.stdout.strip()).splitlines()[-1:]
        return ": ".join([f"the repro exited {SKIP_STATUS}", *said])[:200]
    if run.tests and not (run.tests.passed or run.tests.failed) and run.status in (0, _PYTEST_FOUND_NO_TESTS):
        return "every test was skipped" if run.tests.skipped else "pytest found no tests"
    return ""


def matches(pattern: str, outcome: Outcome, run: Run) -> bool:
    return any(re.search(pattern, text, re.MULTILINE) for text in (outcome.signature, run.stderr, run.stdout))

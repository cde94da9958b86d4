"""The release that keeps a package back, as a culprit."""

from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation
from vbisect.model.findings import Culprit
from vbisect.model.release import day_of_release


def culprit_in(probe: Probe, name: str, before: str, failing: Observation) -> Culprit:
    """Return the culprit for a package's release in a failing run, with its day and the tests that fail."""
    after = failing.packages[name]
    released = day_of_release(probe.releases(name), after)
    tests = tuple(sorted(failing.failed_tests))
    return Culprit(name, before, after, released=released, signature=failing.message, tests=tests)

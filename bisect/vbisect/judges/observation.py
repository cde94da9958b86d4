"""All that is known of one environment, and when two such show the same failure."""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from vbisect.judges.signatures import is_crash_with_site, message_of, type_of
from vbisect.model.environment import Environment, Hole
from vbisect.model.measurement import Baseline, Measurement
from vbisect.model.outcome import Outcome, Tally
from vbisect.model.repro import Run

FAR = 2  # so many times the tolerance, a measurement is plainly a failure
SKIP_STATUS = 125
_FOUND_NO_TESTS = 5
_ANY_VERSION = "<version>"


@dataclass(frozen=True)
class Observation:
    """Holds either a hole, or an environment with its runs and the outcome of each."""

    environment: Environment | None = None
    runs: tuple[Run, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    hole: Hole | None = None
    is_wanted_failure: bool = False  # it shows the failure that the user is after
    measurement: Measurement | None = None
    judged_message: str = ""  # the failure's message, where a judge has left part of the run out
    stored: int = 0  # so many of the runs, the first, are another call's
    resumed: int = 0  # and so many, the next, are of the unfinished call that this one goes on with

    @property
    def is_observed(self) -> bool:
        """Return whether it is more than an inference, which stored runs and a hang that was guessed at are."""
        return bool(self.hole) or any(not run.timed_out_early for run in self.runs[self.stored :])

    @functools.cached_property
    def tally(self) -> Tally:
        """Return the overall outcome, with the counts of runs and failures."""
        if self.hole:
            return Tally(Outcome(self.hole.kind), runs=0)
        tally = Tally.of(self.outcomes, self.runs[0].seconds)
        measurement = self.measurement
        if measurement and measurement.ratio and measurement.ratio > FAR * measurement.baseline.tolerance:
            return tally._replace(is_plain=True)
        return tally

    @property
    def outcome(self) -> Outcome:
        """Return the overall outcome. One failure outweighs any number of passes."""
        return self.tally.outcome

    @property
    def run(self) -> Run | None:
        """Return the first run that showed the outcome, of this call if there is one."""
        for start in (self.stored + self.resumed, self.stored, 0):
            if self.runs and self.outcome in self.outcomes[start:]:
                return self.runs[self.outcomes.index(self.outcome, start)]
        return None

    @property
    def reason(self) -> str:
        """Return why the cell is a hole or was skipped, or nothing."""
        if self.hole:
            return self.hole.reason
        if run := self.run:
            return skip_reason(run)
        return ""

    @property
    def message(self) -> str:
        """Return what its failure really said, or else its signature."""
        run = self.run
        if self.measurement and self.measurement.baseline.compare == "warnings" and self.measurement.message:
            return self.measurement.message
        if self.measurement and run and (run.status == 0 or run.stopped in ("cpu", "timeout")):
            return self.measurement.message or self.outcome.signature
        if self.judged_message:
            return self.judged_message
        if run and self.outcome.kind == "fail" and not run.stopped:
            return message_of(run)
        return self.outcome.signature

    @property
    def failed_tests(self) -> set[str]:
        """Return the node ids of the tests that failed in any run."""
        nodes: set[str] = set()
        for run in self.runs:
            if run.tests:
                nodes.update(run.tests.errors)
        return nodes

    @property
    def excused(self) -> set[str]:
        """Return the node ids of the tests that failed in any run, but were set aside."""
        nodes: set[str] = set()
        for run in self.runs:
            if run.tests:
                nodes.update(node for node, outcome in run.tests.outcomes.items() if outcome == "excused")
        return nodes

    @property
    def packages(self) -> dict[str, str]:
        """Return the version of each installed package. A hole has none."""
        if not self.environment:
            return {}
        return self.environment.packages

    @functools.cached_property
    def equivalent_failures(self) -> list[set[Outcome]]:
        """Return groups of signatures, each of which this cell shows to be one failure.

        A message that varies between its runs, or that quotes its versions, cannot tell cells apart.
        """
        if not self.environment:
            return []
        by_type: dict[str, set[Outcome]] = {}
        for outcome in set(self.outcomes):
            if not outcome.failed:
                continue
            versions = [*self.packages.values(), self.environment.python.version]
            masked = outcome._replace(signature=_mask_versions(outcome.signature, versions))
            group = by_type.setdefault(type_of(outcome.signature), set())
            group |= {outcome, masked, _without_punctuation(outcome), _without_punctuation(masked)}
        return list(by_type.values())


Judge = Callable[[Environment, tuple[Run, ...]], Observation]


def skip_reason(run: Run) -> str:
    """Return why a run is neither a pass nor a failure, or nothing if it is one of those."""
    if run.stopped == "missing":
        return "the cell has no such command"
    if run.stopped:
        return ""
    if run.status == SKIP_STATUS:
        reason = f"the repro exited {SKIP_STATUS}"
        output = run.stderr.strip() or run.stdout.strip()
        if output:
            reason += f": {output.splitlines()[-1]}"
        return reason[:200]
    if run.tests and not (run.tests.passed or run.tests.failed) and run.status in (0, _FOUND_NO_TESTS):
        if run.tests.skipped:
            return "every test was skipped"
        if run.tests.is_printed:
            return "unittest found no tests"
        return "pytest found no tests"
    return ""


def baseline_of(observations: Iterable[Observation]) -> Baseline | None:
    """Return what the observations were compared with, or None if none of them was."""
    for observation in observations:
        if observation.measurement:
            return observation.measurement.baseline
    return None


def alike(one: Observation, other: Observation) -> bool:
    """Return whether two observations have the same outcome, even if its signature differs between them."""
    names = common_names([one, other])
    return names.get(one.outcome, one.outcome) == names.get(other.outcome, other.outcome)


def common_names(observations: Iterable[Observation]) -> dict[Outcome, Outcome]:
    """Return, for each failure that goes by several signatures, a map from all of them to one."""
    groups: dict[Outcome, set[Outcome]] = {}
    observed: set[Outcome] = set()
    on_python_2: set[Outcome] = set()
    for observation in observations:
        observed.update(observation.outcomes)
        for equivalents in observation.equivalent_failures:
            _merge_groups(groups, equivalents)
        if observation.environment and observation.environment.python.series < (3,):
            on_python_2.add(observation.outcome)

    names = {}
    for outcome, group in groups.items():
        if len(group & observed) > 1:
            names[outcome] = min(group, key=_rank_as_name)

    # Python 2.7 prints no stack, so its crash is taken for the only other one with that signal.
    for outcome in on_python_2:
        if outcome.kind != "crash":
            continue
        with_site = [other for other in observed if is_crash_with_site(other.signature, outcome.signature)]
        candidates = {names.get(other, other) for other in with_site}
        if len(candidates) == 1:
            names[outcome] = candidates.pop()
    return names


def _merge_groups(groups: dict[Outcome, set[Outcome]], equivalents: set[Outcome]) -> None:
    """Put the equivalent outcomes, and all that share a group with one of them, into one group."""
    merged: set[Outcome] = set()
    for outcome in equivalents:
        merged |= groups.get(outcome, {outcome})
    for outcome in merged:
        groups[outcome] = merged


def _rank_as_name(outcome: Outcome) -> tuple[bool, bool, Outcome]:
    """Return a sort key that puts the best name of a group first: a real failure, with its versions masked."""
    return not outcome.failed, _ANY_VERSION not in outcome.signature, outcome


def _mask_versions(signature: str, versions: list[str]) -> str:
    """Return the signature with `<version>` wherever it quotes one of the versions."""
    for version in versions:
        if "." in version and version in signature:
            signature = re.sub(rf"(?<![\d.]){re.escape(version)}(?!\.?\w)", _ANY_VERSION, signature)
    return signature


def _without_punctuation(outcome: Outcome) -> Outcome:
    """Return a key that links signatures which differ only in punctuation, since releases touch that up.

    It is no failure itself, so it never becomes the name of a group.
    """
    return Outcome("unknown", outcome.kind + re.sub(r"[:.,;!](?= |$)|['\"`]", "", outcome.signature))

"""Finding every cause between a good and a bad side.

One cause may hide another, so the search pins those that it has found, and looks again.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from vbisect.bisection.advice import keep_at
from vbisect.bisection.ends import Ends, check_ends
from vbisect.bisection.known_failures import with_second_look
from vbisect.blame.narrowing import Cause, ReleaseSearch, narrow_cause
from vbisect.execution.probe import Probe
from vbisect.judges.known_failures import known_failures
from vbisect.judges.observation import Observation
from vbisect.judges.signatures import normalize
from vbisect.judges.tests import OneTest, function_of, functions_with_fresh_ids, lasting_id
from vbisect.model.environment import Environment
from vbisect.model.findings import Culprit, Trial
from vbisect.model.matrix import PYTHON, Needs
from vbisect.model.outcome import FAILURES
from vbisect.model.request import Request
from vbisect.model.specifiers import combined
from vbisect.pins.trials import Pins, installed_versions, trial_of

_MOST_CAUSES = 25
_FEW_CASES = 12
# To see whether a test is flaky. The whole suite has run at both ends before, and so many runs come after that.
_RUNS_AT_AN_END = 3
_RUNS_AT_A_RELEASE = 2


@dataclass(frozen=True)
class CauseAnalysis:
    """All causes between two sides, and the pins that avoid them."""

    causes: tuple[Cause, ...] = ()
    set_aside: frozenset[str] = frozenset()  # tests that were seen to fail on the good side
    advice: tuple[Pins, ...] = ()  # alternatives, the best first
    trials: tuple[Trial, ...] = ()  # runs of the bad side with pins
    remains: str = ""  # a failure that the pins leave

    def adding(self, cause: Cause) -> "CauseAnalysis":
        """Return the analysis with one more cause."""
        return dataclasses.replace(self, causes=(*self.causes, cause))


def find_causes(
    probe: Probe, ends: Ends, releases: ReleaseSearch, *, tries_looser_pins: bool = True
) -> Iterator[CauseAnalysis]:
    """Yield what is known of the causes each time that it grows. With `tries_looser_pins`, the last has the advice."""
    good = ends.good.environment
    bad = ends.bad.environment
    assert good and bad
    analysis = CauseAnalysis(set_aside=frozenset(probe.repro.excused))
    remaining = ends.bad  # the bad side, less the causes so far
    searched: set[str] = set()
    pins = None
    while remaining.environment and remaining.outcome.failed and len(analysis.causes) < _MOST_CAUSES:
        if remaining.environment.key in searched:
            break
        searched.add(remaining.environment.key)
        for step in _add_causes(probe, ends.good, remaining, analysis, releases):
            analysis = step
            yield analysis
        probe = probe.excusing(analysis.set_aside)
        if not analysis.causes or not all(cause.proven for cause in analysis.causes):
            yield _with_untested_advice(analysis)
            return

        probe.listener.phase("Trying the pins")
        pins = _pins_against(probe, analysis.causes)
        if pins:
            pinned = probe.confirm(_with_pins(bad, pins))
            if not pinned.outcome.is_hole:
                remaining = pinned
                analysis = dataclasses.replace(analysis, trials=(_trial(pins, pinned),))
                continue
        # No pins can be installed, so the causes' packages are taken from the good side instead.
        if good.python != bad.python:
            break
        remaining = probe.confirm(bad.with_packages_from(good, _moved_packages(analysis.causes)))
        analysis = dataclasses.replace(analysis, trials=())
    if tries_looser_pins:
        yield _with_tested_advice(probe, analysis, bad, pins, remaining)


def _with_untested_advice(analysis: CauseAnalysis) -> CauseAnalysis:
    """Return the analysis with the advice of the first cause whose releases were searched, if there is one."""
    for cause in analysis.causes:
        if cause.releases:
            return dataclasses.replace(analysis, advice=cause.releases.advice)
    return analysis


def _with_tested_advice(
    probe: Probe, analysis: CauseAnalysis, bad: Environment, pins: Pins | None, remaining: Observation
) -> CauseAnalysis:
    """Return the analysis with its pins, tested on the bad side. A lone cause's search may offer looser ones."""
    offers: tuple[Pins, ...] = ()
    if len(analysis.causes) == 1 and analysis.causes[0].releases:
        offers = analysis.causes[0].releases.advice
    trials = list(analysis.trials)
    for offer in offers:
        if offer != pins:
            trials.append(_trial(offer, probe.confirm(_with_pins(bad, offer))))

    remains = ""
    if remaining.outcome.failed and analysis.trials and not any(trial.outcome == "pass" for trial in trials):
        remains = remaining.message
    advice = _best_advice(offers, pins, trials)
    return dataclasses.replace(analysis, advice=advice, trials=tuple(trials), remains=remains)


def _best_advice(offers: tuple[Pins, ...], pins: Pins | None, trials: Sequence[Trial]) -> tuple[Pins, ...]:
    """Return the pins that passed, the offered ones for choice; else untested ones, if no trial failed."""
    passing = tuple(trial.requirements for trial in trials if trial.outcome == "pass")
    if passing:
        passing_offers = tuple(offer for offer in offers if offer in passing)
        return passing_offers or passing
    if any(trial.outcome in FAILURES for trial in trials):
        return ()
    if offers:
        return offers
    if pins:
        return (pins,)
    return ()


def _add_causes(
    probe: Probe, good: Observation, bad: Observation, analysis: CauseAnalysis, releases: ReleaseSearch
) -> Iterator[CauseAnalysis]:
    """Yield the analysis as the causes of one failure are added: test by test, or else of the command as a whole."""
    has_learned_from_tests = False
    if bad.failed_tests and bad.outcome.kind == "fail" and not probe.repro.compare:
        for step in _add_causes_of_tests(probe, good, bad, analysis, releases):
            has_learned_from_tests = True
            yield step
    if has_learned_from_tests:
        return
    assert good.environment and bad.environment
    ends = check_ends(probe, good.environment, bad.environment)  # a suite may have run only once so far
    if not ends.inconclusive:
        for cause in narrow_cause(probe.with_passes(ends.passes), ends.good, ends.bad, releases):
            yield analysis.adding(cause)


def _add_causes_of_tests(
    probe: Probe, good: Observation, bad: Observation, analysis: CauseAnalysis, releases: ReleaseSearch
) -> Iterator[CauseAnalysis]:
    """Yield the analysis as each failed test is traced to its cause, or is set aside for failing on both sides."""
    assert good.environment and bad.environment
    errors = _errors_by_lasting_id(probe, bad)
    case_counts = _case_counts(bad)
    # An error in collection says most. A function with few cases is quick to run.
    unexplained = sorted(errors, key=lambda node: ("::" in node, case_counts[function_of(node)], node))
    while unexplained and len(analysis.causes) < _MOST_CAUSES:
        test = unexplained.pop(0)
        few_tests = _few_tests(test, errors, case_counts)
        test_probe, ends = _isolate(
            probe.excusing(analysis.set_aside), test, few_tests, good.environment, bad.environment
        )
        if ends.inconclusive:
            if flaky := known_failures(ends.good.runs):
                analysis = dataclasses.replace(analysis, set_aside=analysis.set_aside | flaky)
                unexplained = [node for node in unexplained if node not in flaky]
                yield analysis
            continue

        narrowing_probe = test_probe.with_passes(ends.passes).confirming_at_most(_RUNS_AT_A_RELEASE)
        for cause in narrow_cause(narrowing_probe, ends.good, ends.bad, releases, _pinned_packages(analysis, bad)):
            yield analysis.adding(cause)

        # The release is to blame for the tests that fail with it, and did not with the one before.
        last_good, first_bad = cause.nearest_sides() or (ends.good, cause.failure)
        needs_whole_suite = not test_probe.repro.tests
        selection = () if needs_whole_suite else _functions_of(errors)
        suite_probe = test_probe.with_judge(probe.judge, tests=selection)
        newly_failing = _newly_failing(suite_probe, last_good, first_bad, errors)
        broken = (test, *(node for node in unexplained if node in newly_failing))
        unexplained = [node for node in unexplained if node not in newly_failing]
        culprits = tuple(replace(culprit, tests=broken, signature=first_bad.message) for culprit in cause.culprits)
        analysis = analysis.adding(dataclasses.replace(cause, culprits=culprits))
        probe.listener.announce(_progress(culprits, len(unexplained)))
        yield analysis


def _pinned_packages(analysis: CauseAnalysis, bad: Observation) -> set[str]:
    """Return the culprits of the last cause, if a pin now holds them back. An older release may have its own bug."""
    if not analysis.causes:
        return set()
    culprits = analysis.causes[-1].culprits
    return {culprit.name for culprit in culprits if bad.packages.get(culprit.name) == culprit.before}


def _progress(culprits: Sequence[Culprit], left: int) -> str:
    """Return a line on a cause that has been found, and on how many red tests are still to be explained."""
    names = " with ".join(f"{culprit.name} {culprit.after or 'removed'}" for culprit in culprits)
    return f"so far: {names} is to blame; red tests left to explain: {left}"


def _isolate(probe: Probe, test: str, few: tuple[str, ...], good: Environment, bad: Environment) -> tuple[Probe, Ends]:
    """Return a probe that judges one test alone, and how the two sides do under it. It runs few tests if it can."""
    judge = OneTest(probe.judge, test, is_one_step=probe.repro.is_pytest or probe.repro.is_unittest)
    probe = probe.confirming_at_most(_RUNS_AT_AN_END)
    few_tests = probe.with_judge(judge, tests=few)
    ends = check_ends(few_tests, good, bad)
    if not ends.inconclusive:
        return few_tests, ends
    # It may fail, or pass, only after others.
    whole_suite = probe.with_judge(judge, tests=())
    return whole_suite, check_ends(whole_suite, good, bad)


def _errors_by_lasting_id(probe: Probe, bad: Observation) -> dict[str, str]:
    """Return the error of each failed test, by an id that the next run knows too."""
    fresh = functions_with_fresh_ids(with_second_look(probe, bad))
    errors = {}
    for run in bad.runs:
        if run.tests:
            for node, error in run.tests.errors.items():
                errors[lasting_id(node, fresh)] = error
    return errors


def _case_counts(failing: Observation) -> Counter[str]:
    """Return how many cases each test function has."""
    if not (failing.run and failing.run.tests):
        return Counter()
    return Counter(map(function_of, failing.run.tests.outcomes))


def _few_tests(test: str, errors: dict[str, str], case_counts: Counter[str]) -> tuple[str, ...]:
    """Return what to run for one failed test. It is the same for most, so that they share their runs."""
    functions = _functions_of(errors)
    if sum(case_counts[function] for function in functions) <= _FEW_CASES:
        return functions
    quickest_with_error: dict[str, str] = {}
    for node in sorted(errors, key=lambda node: (case_counts[function_of(node)], node)):
        quickest_with_error.setdefault(normalize(errors[node]), function_of(node))
    chosen = []
    for function in dict.fromkeys(quickest_with_error.values()):
        chosen.append(function)
        if sum(case_counts[function] for function in chosen) >= _FEW_CASES / 2:
            break
    return _functions_of([test, *chosen])


def _functions_of(nodes: Iterable[str]) -> tuple[str, ...]:
    """Return the functions of those tests. Their parameters may come from the very packages that are changed."""
    return tuple(sorted(set(map(function_of, nodes))))


def _newly_failing(probe: Probe, good: Observation, bad: Observation, lasting_ids: Iterable[str]) -> set[str]:
    """Return the tests that fail in the bad environment and not in the good one."""
    assert good.environment and bad.environment
    whole_functions = {node for node in lasting_ids if function_of(node) == node}
    before, after = probe.parallel_map(probe.observe, [good.environment, bad.environment])
    failing_before = {lasting_id(node, whole_functions) for node in before.failed_tests}
    failing_after = {lasting_id(node, whole_functions) for node in after.failed_tests}
    return failing_after - failing_before


def _pins_against(probe: Probe, causes: Sequence[Cause]) -> Pins | None:
    """Return requirements that keep every culprit out, or None if one cannot be pinned."""
    requirements = []
    for cause in causes:
        for culprit in cause.culprits:
            if not culprit.before or culprit.name == PYTHON or culprit.before == culprit.after:
                return None
            if culprit.after:
                requirements.append(keep_at(probe, culprit.name, culprit.before, culprit.after))
            else:  # it was removed, so it is asked for again
                requirements.append(culprit.name)
    return combined(requirements)


def _moved_packages(causes: Iterable[Cause]) -> set[str]:
    """Return the packages that change with any of the causes."""
    names: set[str] = set()
    for cause in causes:
        names |= cause.moved
    return names


def _with_pins(bad: Environment, pins: Pins) -> Request:
    """Return the request for the bad side with the pins, where other packages move only if they must."""
    return Request.like(bad, Needs()).choosing(pins)


def _trial(pins: Pins, observation: Observation) -> Trial:
    """Return the record of a run of the bad side with those pins, and of how many tests passed in it."""
    python = observation.environment.python if observation.environment else None
    return trial_of(pins, python, installed_versions(observation, pins), observation, count_tests=True)

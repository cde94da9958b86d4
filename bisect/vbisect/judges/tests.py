"""The judge of a test suite, where only some of its tests count."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from vbisect.judges.observation import Judge, Observation
from vbisect.model.environment import Environment
from vbisect.model.repro import Run, TestResults

_SOME_TESTS_FAILED = 1


def results_of(outcomes: dict[str, str], errors: dict[str, str]) -> TestResults:
    counts, names = Counter(outcomes.values()), Counter(node.partition("::")[2] for node in outcomes)

    def name(node: str) -> str:
        if outcomes[node] == "error":
            return ""
        own = node.partition("::")[2]
        return own if names[own] == 1 and "::" not in own else node

    failed = tuple(sorted((name(node), message) for node, message in errors.items()))
    return TestResults(counts["passed"], counts["skipped"], failed, outcomes, errors)


def is_within(node: str, collector: str) -> bool:
    return node == collector or node.startswith((f"{collector}::", f"{collector}/"))


@dataclass(frozen=True)
class Tests:
    """Only tests decide, and not, say, a demand for coverage that some of them cannot meet."""

    plain: Judge
    set_aside: frozenset[str] = frozenset()
    only: str = ""  # a node id

    def __call__(self, environment: Environment, runs: tuple[Run, ...]) -> Observation:
        seen = self.plain(environment, tuple(map(self._reduced, runs)))
        return dataclasses.replace(seen, runs=runs, said=seen.message if runs else "")

    def counted(self, nodes: Iterable[str]) -> Iterator[str]:
        return filter(self._counts, nodes)

    def _reduced(self, run: Run) -> Run:
        if not (run.tests and run.tests.outcomes) or run.status not in (0, _SOME_TESTS_FAILED):
            return run
        outcomes = {node: outcome for node, outcome in run.tests.outcomes.items() if self._counts(node)}
        # Where the question is an error in collection, any test inside shows that it was collected.
        collected = {node for node in outcomes if self.only and node != self.only and is_within(node, self.only)}
        outcomes.update(dict.fromkeys(collected, "passed"))
        errors = {node: text for node, text in run.tests.errors.items() if node in outcomes and node not in collected}
        return replace(run, status=int(bool(errors)), tests=results_of(outcomes, errors))

    def _counts(self, node: str) -> bool:
        if any(is_within(node, each) for each in self._collectors) or node in self.set_aside:
            return False
        return not self.only or is_within(node, self.only) or is_within(self.only, node)

    @functools.cached_property
    def _collectors(self) -> list[str]:
        return [node for node in self.set_aside if "::" not in node]

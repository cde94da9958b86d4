"""The whole of a search through a matrix: find its boundaries, prove their culprits, and advise.

The steps yield the result again each time they add to it, so that an interrupted command can report the last.
"""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vbisect.bisection.advice import advice_for
from vbisect.bisection.attribution import Attribution, exact_culprits, unproven
from vbisect.bisection.boundaries import boundary_of
from vbisect.bisection.diagnosis import diagnoses
from vbisect.bisection.gradual_regression import gradual_regression_line, measure_well, steps_along
from vbisect.bisection.grid_search import Search, Space, explore
from vbisect.bisection.next_steps import commits_command, project_links
from vbisect.bisection.regression_hints import RegressionHints
from vbisect.execution.probe import Probe
from vbisect.judges.observation import baseline_of
from vbisect.judges.warnings import foreign_import_warning
from vbisect.model.findings import Boundary, Diagnosis, Step
from vbisect.model.options import Effort
from vbisect.model.outcome import PASS
from vbisect.model.repro import Repro
from vbisect.planning.plan import Plan
from vbisect.search.edges import Edge, sides_of
from vbisect.search.grid import Cell


@dataclass(frozen=True)
class SearchResult:
    """A result is a search of a plan, with as much of its explanation as has been worked out."""

    plan: Plan
    repro: Repro
    search: Search
    attributions: Mapping[Edge, Attribution] = field(default_factory=dict)
    frames: Mapping[Cell, tuple[str, ...]] = field(default_factory=dict)  # the native stacks of crashes
    diagnoses: tuple[Diagnosis, ...] = ()  # of why nothing passes
    advice: tuple[tuple[str, ...], ...] = ()  # alternative sets of requirements, best first
    links: dict[str, dict[str, str]] = field(default_factory=dict)  # each culprit's changelog and source
    next_steps: tuple[str, ...] = ()  # commands
    steps: tuple[Step, ...] = ()  # of a gradual regression
    regression_hints: RegressionHints = ()
    unchecked: str = ""  # why a gate cannot pass, though no cell failed
    probe: Probe | None = None  # that judged its cells

    @functools.cached_property
    def boundaries(self) -> tuple[Boundary, ...]:
        """Return a boundary for each edge. Until its culprits are known, it names everything that differs."""
        boundaries = []
        for edge in self.search.state.edges:
            before, after = self.search.sides(edge)
            assert before.environment and after.environment
            attribution = self.attributions.get(edge)
            if attribution is None:
                attribution = unproven(before.environment, after.environment, self.search.suspects(edge))
            boundaries.append(boundary_of(self.search, edge, attribution))
        return tuple(boundaries)

    @property
    def inconclusive(self) -> str:
        """Return why the result is no answer, or "" if it is one."""
        outcomes = {tally.outcome for tally in self.search.evidence.values()}
        if all(outcome.is_hole for outcome in outcomes):
            return "nothing could run"
        if foreign := foreign_import_warning(self.search.observations.values()):
            return foreign
        baseline = baseline_of(self.search.observations.values())
        if baseline and baseline.why_undetectable and not self.search.failing:
            return baseline.why_undetectable
        if self.search.state.is_dead_end:
            if any(outcome.kind == "timeout" for outcome in outcomes):
                problem = "the repro hangs"
            else:
                problem = "the repro itself seems broken: it fails in one way"
            return f"{problem} at every end of the matrix; {self.search.remedy}"
        if self.search.state.known_bad_passed:
            return "the known-bad cell passes, so the repro does not show the bug here; --all runs the rest anyway"
        if self.plan.matrix.match and not any(outcome.failed for outcome in outcomes - self.search.ignored):
            return f"no failure matched `{self.plan.matrix.match}`"
        return self.unchecked


def investigate(probe: Probe, plan: Plan, effort: Effort, first: Sequence[Cell] = ()) -> Iterator[SearchResult]:
    """Yield the result of a plan as it grows: first the search, then its explanation. The last is final."""
    for result in search_plan(probe, plan, effort, first):
        yield result

    line = gradual_regression_line(result.search)
    if line:
        probe.listener.phase("It grows over several releases; measuring each")
        probe.parallel_map(lambda cell: measure_well(probe, plan.request(cell)), line)
        for result in search_plan(probe, plan, effort, line):
            yield result
    result = dataclasses.replace(result, steps=steps_along(result.search, line))
    yield from explain(probe, result)


def search_plan(probe: Probe, plan: Plan, effort: Effort, first: Sequence[Cell] = ()) -> Iterator[SearchResult]:
    """Yield the result after each step of a search, with no explanation. The `first` cells run before any other."""
    space = Space(plan.labelled_grid, plan.request, plan.key, has_match=bool(plan.matrix.match))
    for search in explore(probe, space, effort, plan.known_bad, first):
        yield SearchResult(plan, probe.repro, search, probe=probe)


def explain(probe: Probe, result: SearchResult) -> Iterator[SearchResult]:
    """Yield the result of a finished search three times: with its culprits, where it crashes, and what to do."""
    search = result.search
    result = dataclasses.replace(result, attributions=_attribute_edges(probe, search))
    yield result

    result = dataclasses.replace(result, frames=crash_frames(probe, search))
    yield result

    if PASS not in search.state.regions:
        result = _with_diagnoses(probe, result)
    advice: tuple[tuple[str, ...], ...] = ()
    if not search.state.known_bad_passed and not foreign_import_warning(search.observations.values()):
        advice = tuple(advice_for(probe, result.plan, search, result.boundaries))
    links: dict[str, dict[str, str]] = {}
    for edge, boundary in zip(search.state.edges, result.boundaries):
        links.update(project_links(probe, search.observations[edge.after], boundary.culprits))
    yield dataclasses.replace(result, advice=advice, links=links, next_steps=_next_steps(probe, result, links))


def crash_frames(probe: Probe, search: Search) -> dict[Cell, tuple[str, ...]]:
    """Return the native frames of one cell of each outcome, at a boundary if it has one. Only crashes have any."""
    observed = [cell for cell, observation in sorted(search.observations.items()) if observation.is_observed]
    sides = sides_of(search.state.edges)
    # A later cell replaces an earlier one, so the side of the first boundary wins.
    cell_by_outcome = {search.evidence[cell].outcome: cell for cell in [*observed, *reversed(sides)]}
    return {cell: probe.native_frames(search.observations[cell]) for cell in cell_by_outcome.values()}


def _attribute_edges(probe: Probe, search: Search) -> dict[Edge, Attribution]:
    """Return the culprits of each edge."""
    strict_probe = probe.with_passes(search.state.passes_needed)

    def attribute_edge(edge: Edge) -> Attribution:
        """Return the culprits of one edge."""
        before, after = search.sides(edge)
        return exact_culprits(strict_probe, before, after, search.suspects(edge))

    probe.listener.phase("Finding the culprits")
    edges = search.state.edges
    return dict(zip(edges, probe.parallel_map(attribute_edge, edges)))


def _with_diagnoses(probe: Probe, result: SearchResult) -> SearchResult:
    """Return the result of a search in which nothing passes, with the likely causes of that."""
    search = result.search
    probe.listener.phase("Nothing passes; looking for the cause")
    newest_cells = {tally.outcome: cell for cell, tally in sorted(search.evidence.items())}
    for cell in newest_cells.values():
        probe.confirm(result.plan.request(cell))  # alone, in case the runs only failed each other
    if all(outcome.kind == "timeout" or outcome.is_hole for outcome in search.state.regions):
        return result
    return dataclasses.replace(result, diagnoses=diagnoses(probe.with_passes(1), result.plan, search))


def _next_steps(probe: Probe, result: SearchResult, links: Mapping[str, Mapping[str, str]]) -> tuple[str, ...]:
    """Return at most one command that goes on to a culprit's commit: of a break if possible, or else of a recovery."""
    for change in ("breaks", "recovers"):
        for edge, boundary in zip(result.search.state.edges, result.boundaries):
            if boundary.change != change:
                continue
            if command := commits_command(probe, result.search.observations[edge.after], boundary, links):
                return (command,)
    return ()

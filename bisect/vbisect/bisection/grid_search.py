"""The only search loop: ask `survey` which cells it wants, run them, record what they show, and ask again."""

import dataclasses
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from vbisect.errors import OutOfRuns
from vbisect.execution.listener import Listener
from vbisect.execution.probe import Probe, Target
from vbisect.judges.observation import Observation, common_names
from vbisect.judges.repro_errors import remedy_for_repro_error
from vbisect.model.findings import Change, change_between
from vbisect.model.options import Effort
from vbisect.model.outcome import Outcome, Tally
from vbisect.search.deciding import deciding_cells
from vbisect.search.edges import Edge, first_signs
from vbisect.search.grid import Cell, Mask, differing_axes
from vbisect.search.labelled_grid import LabelledGrid
from vbisect.search.steps import Strategy, survey

# Guessing fills idle workers at the price of extra runs, which pays only when runs are slow.
_WORTH_GUESSING_SECONDS = 0.5

_Task = Callable[[Cell], Observation]


class Space(NamedTuple):
    """A space is a grid to search, and the way from each of its cells to something that a probe can run."""

    labelled_grid: LabelledGrid
    target: Callable[[Cell], Target]
    key: str  # names the search in the store, so that a later call picks up all that it saw
    has_match: bool = False  # the user has said which failure to look for


class Search:
    """A search holds what has been seen so far, and what that means. Each step of the loop makes a new one."""

    def __init__(
        self,
        labelled_grid: LabelledGrid,
        strategy: Strategy,
        observations: Mapping[Cell, Observation],
        *,
        is_wanted: bool = False,
    ) -> None:
        """Work out what the observations mean. `is_wanted` means that the user has said which failure to look for."""
        self.labelled_grid = labelled_grid
        self.strategy = strategy
        self.observations = {
            cell: observation for cell, observation in observations.items() if observation.runs or observation.hole
        }
        self.evidence = _tallies(self.observations)

        failures = {tally.outcome: cell for cell, tally in self.evidence.items() if tally.outcome.failed}
        wanted = {tally.outcome for cell, tally in self.evidence.items() if observations[cell].is_wanted_failure}
        self.ignored = frozenset(failures) - wanted  # the failures that `match` turns away

        self.remedy = ""  # if the one failure so far looks like the repro's own
        if len(failures) == 1 and not (is_wanted and wanted):
            [(failure, cell)] = failures.items()
            if run := observations[cell].run:
                self.remedy = remedy_for_repro_error(failure, run)
        hopeless: frozenset[Outcome] = frozenset()
        if self.remedy:
            hopeless = frozenset(failures)

        state = survey(labelled_grid, self.evidence, strategy, self.ignored, hopeless)
        self.likely_edges = state.edges  # by stored runs too
        proven = [edge for edge in state.edges if self._is_proven(edge)]
        self.state = dataclasses.replace(state, edges=proven)

    @property
    def observed(self) -> Mask:
        """Return the cells whose outcome is no inference, whether from other cells or from stored runs."""
        cells = [cell for cell, observation in self.observations.items() if observation.is_observed]
        return self.labelled_grid.grid.mask(cells)

    @property
    def failing(self) -> Mask:
        """Return the cells that fail, whether they ran or are inferred to."""
        return sum(mask for outcome, mask in self.state.regions.items() if outcome.failed)

    def sides(self, edge: Edge) -> tuple[Observation, Observation]:
        """Return the observations before and after an edge."""
        return self.observations[edge.before], self.observations[edge.after]

    def change(self, edge: Edge) -> Change:
        """Return whether the repro breaks, recovers or only changes its failure at an edge."""
        return change_between(self.evidence[edge.before].outcome, self.evidence[edge.after].outcome)

    def suspects(self, edge: Edge) -> list[str]:
        """Return the names of the axes on which the two sides of an edge differ."""
        return [self.labelled_grid.names[axis] for axis in differing_axes(edge.before, edge.after)]

    def _is_proven(self, edge: Edge) -> bool:
        """Return whether both sides of an edge rest on more than stored runs."""
        before, after = self.sides(edge)
        return before.is_observed and after.is_observed


def explore(
    probe: Probe, space: Space, effort: Effort, known_bad: Cell | None = None, first: Sequence[Cell] = ()
) -> Iterator[Search]:
    """Yield the search after each of its steps. The last is final, unless `OutOfRuns` is raised after it.

    The `first` cells run before any other. Stored runs show the way. Once there is nothing left to look for, the
    deciding cells run in this call.
    """
    strategy = Strategy(effort, probe.passes, probe.confidence, known_bad, probe.width, probe.most_confirming)
    named = list(first)
    if known_bad is not None:
        named.append(known_bad)
    runner = _CellRunner(probe, space, patient=effort == "all")
    announced: set[str] = set()
    try:
        while True:
            search = Search(space.labelled_grid, strategy, runner.observations, is_wanted=space.has_match)
            yield search

            wanted = [cell for cell in first if cell not in search.evidence]
            if not wanted:
                wanted = search.state.wanted
            if wanted:
                # Twice the workers, so that the next environments are being built while runs go on.
                runner.start(runner.run_once_more, wanted, most_at_once=2 * probe.width)
                if _is_slow(search):
                    runner.start(runner.run_once_more, search.state.spare, most_at_once=probe.width)
            else:
                wanted = [cell for cell in _resting_on_earlier_calls(search, named) if cell not in runner.confirmed]
                runner.start(runner.confirm, wanted, most_at_once=2 * probe.width)

            if not runner.pending:
                break
            _report_progress(probe.listener, search)
            _announce_new_edges(probe.listener, search, announced)
            runner.wait_for_any()
    finally:
        runner.close()
    if wanted:
        raise OutOfRuns


class _CellRunner:
    """This runs the cells of one search on threads, and keeps the latest observation of each."""

    def __init__(self, probe: Probe, space: Space, *, patient: bool) -> None:
        """Load the stored runs of the cells that earlier calls visited. Unless `patient`, hangs are not waited out."""
        self._probe = probe
        self._guided_probe = probe.guided()
        self._space = space
        self._patient = patient
        self._is_out_of_runs = False
        visited = _visited_cells(space.labelled_grid, probe.visits(space.key))
        self.observations = dict(zip(visited, probe.parallel_map(self._load, visited)))
        self.confirmed: set[Cell] = set()
        self.pending: dict[Future[Observation], Cell] = {}
        self._pool = ThreadPoolExecutor(2 * probe.width)

    def start(self, task: _Task, cells: Iterable[Cell], most_at_once: int) -> None:
        """Start a task for the first of the cells that are not under way, as many as there is room for."""
        if self._is_out_of_runs:
            return
        for cell in cells:
            if len(self.pending) < most_at_once and cell not in self.pending.values():
                self.pending[self._pool.submit(task, cell)] = cell

    def wait_for_any(self) -> None:
        """Wait until some task has finished, and record the observations of all that have."""
        for future in wait(self.pending, return_when=FIRST_COMPLETED).done:
            cell = self.pending.pop(future)
            try:
                self.observations[cell] = future.result()
            except OutOfRuns:
                self._is_out_of_runs = True

    def close(self) -> None:
        """Cancel the tasks that have not begun, without waiting for the others."""
        self._pool.shutdown(wait=False, cancel_futures=True)

    def run_once_more(self, cell: Cell) -> Observation:
        """Return a cell's observation with one more run than it has, which may be a stored one."""
        if cell in self.observations:
            runs = len(self.observations[cell].runs) + 1
        else:
            runs = 1
            self._probe.add_visit(self._space.key, self._space.labelled_grid.versions(cell))
        return self._guided_probe.observe(self._space.target(cell), runs, patient=self._patient)

    def confirm(self, cell: Cell) -> Observation:
        """Return the cell's observation, once this call has borne it out."""
        observation = self._probe.observe(self._space.target(cell))
        self.confirmed.add(cell)
        return observation

    def _load(self, cell: Cell) -> Observation:
        """Return what is stored of a cell, asking for no run."""
        return self._guided_probe.observe(self._space.target(cell), runs=0)


def _tallies(observations: Mapping[Cell, Observation]) -> dict[Cell, Tally]:
    """Return the tally of each cell, with one name for the failures that are shown to be the same."""
    names = common_names(observations.values())
    tallies = {}
    for cell, observation in observations.items():
        tally = observation.tally
        if tally.outcome in names:
            tally = tally._replace(outcome=names[tally.outcome])
        tallies[cell] = tally
    return tallies


def _resting_on_earlier_calls(search: Search, named: Iterable[Cell]) -> list[Cell]:
    """Return the deciding cells that have runs of earlier calls."""
    reused = {cell for cell, observation in search.observations.items() if observation.stored or observation.resumed}
    if not reused:
        return []
    deciding = deciding_cells(search.labelled_grid, search.evidence, search.likely_edges, named)
    return [cell for cell in deciding if cell in reused]


def _visited_cells(labelled_grid: LabelledGrid, visits: Iterable[Mapping[str, str]]) -> list[Cell]:
    """Return the cells that have the versions of these visits, leaving out any that this grid lacks or cannot run."""
    indexes = {}  # by the name of an axis, and then by label
    for name, labels in zip(labelled_grid.names, labelled_grid.labels):
        indexes[name] = {label: index for index, label in enumerate(labels)}

    cells = []
    for visit in visits:
        if not all(visit.get(name) in indexes[name] for name in indexes):
            continue
        cell = tuple(indexes[name][visit[name]] for name in indexes)
        if labelled_grid.grid.has(labelled_grid.runnable, cell):
            cells.append(cell)
    return cells


def _is_slow(search: Search) -> bool:
    """Return whether runs take so long that idle workers had better guess."""
    seconds = [tally.seconds for tally in search.evidence.values() if tally.runs]
    if not seconds:
        return False
    return statistics.median(seconds) >= _WORTH_GUESSING_SECONDS


def _report_progress(listener: Listener, search: Search) -> None:
    """Tell the listener how far the search has come."""
    total = search.labelled_grid.runnable.bit_count()
    settled = sum(mask.bit_count() for mask in search.state.regions.values())
    if settled < total:
        axes = " x ".join(search.labelled_grid.names)
        steps = (total - settled).bit_length()
        listener.phase(f"Searching {axes}: {settled} of {total} cells placed, about {steps} steps left")
    else:
        listener.phase(f"Checking: {len(search.evidence)} of {total} cells tried")


def _announce_new_edges(listener: Listener, search: Search, announced: set[str]) -> None:
    """Tell the listener of each release at which behaviour was seen to change, and add it to those `announced`."""
    labelled_grid = search.labelled_grid
    observed = {cell: tally.outcome for cell, tally in search.evidence.items() if search.observations[cell].is_observed}
    for edge in (*search.state.edges, *first_signs(labelled_grid.grid, observed, search.ignored)):
        name = labelled_grid.names[edge.axis]
        before = labelled_grid.versions(edge.before)[name]
        after = labelled_grid.versions(edge.after)[name]
        if f"{name} {after}" not in announced:
            announced.add(f"{name} {after}")
            listener.announce(f"so far: it {search.change(edge)} at {name} {before:.16} -> {after:.16}")

"""The only search loop: propose, observe, record."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from vbisect.errors import OutOfRuns
from vbisect.lab import Lab
from vbisect.model.environment import Environment, Request, Unavailable
from vbisect.model.findings import change_between
from vbisect.model.outcome import Outcome, Tally
from vbisect.model.repro import Repro
from vbisect.outcomes.classify import matches
from vbisect.outcomes.observation import Observation, common_names
from vbisect.search.grid import Cell
from vbisect.search.steps import Strategy, Survey, survey
from vbisect.search.terrain import Terrain

# Guessing fills idle workers at the price of extra runs, which pays only when runs are slow.
_WORTH_GUESSING_SECONDS = 0.5


@dataclass
class Investigation:
    lab: Lab
    terrain: Terrain
    request: Callable[[Cell], Request | Environment]  # may raise Unavailable
    repro: Repro
    strategy: Strategy
    key: str  # names this search in the store, so that a later call picks up all that it saw
    match: str = ""
    observations: dict[Cell, Observation] = field(default_factory=dict)
    evidence: dict[Cell, Tally] = field(default_factory=dict)
    ignored: frozenset[Outcome] = frozenset()
    state: Survey = field(init=False)
    _matched: dict[Cell, bool] = field(default_factory=dict)
    _announced: set[tuple[int, int]] = field(default_factory=set)

    def search(self, first: Sequence[Cell] = ()) -> None:
        """Go on to the end, or until stopped; `state` is current either way."""
        with self.lab.until_stopped():
            self._resume()
            for cell, observation in zip(first, self.lab.parallel(self.observe, first)):
                self.lab.store.add_visit(self.key, self.terrain.versions(cell))
                self._record(cell, observation)
            self._loop()
        self._take_stock()

    def observe(self, cell: Cell, runs: int = 1) -> Observation:
        try:
            return self.lab.observe(self.request(cell), self.repro, runs)
        except Unavailable as trouble:
            return Observation(hole=trouble.hole)

    def _resume(self) -> None:
        store, terrain = self.lab.store, self.terrain
        if self.lab.options.rerun:
            store.forget_visits(self.key)
        places = [{label: index for index, label in enumerate(labels)} for labels in terrain.labels]
        found = [
            [place.get(visit.get(name, ""), -1) for name, place in zip(terrain.names, places)]
            for visit in store.visits(self.key)
        ]
        cells = [tuple(cell) for cell in found if -1 not in cell and terrain.grid.has(terrain.runnable, tuple(cell))]
        for cell, observation in zip(cells, self.lab.parallel(lambda cell: self.observe(cell, runs=0), cells)):
            self._record(cell, observation)

    def _loop(self) -> None:
        width = self.strategy.width
        pending: dict[Future[Observation], Cell] = {}
        # Twice the workers, so that the next environments are being built while runs go on.
        pool = ThreadPoolExecutor(2 * width)
        out_of_runs = False
        try:
            while True:
                self._take_stock()
                queues = [(self.state.wanted, 2 * width), (self.state.spare if self._is_slow() else [], width)]
                for cells, most in queues if self.state.wanted and not out_of_runs else ():
                    for cell in cells:
                        if len(pending) < most and cell not in pending.values():
                            pending[pool.submit(self._probe, cell)] = cell
                if not pending:
                    break
                self._report_progress()
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    cell = pending.pop(future)
                    try:
                        self._record(cell, future.result())
                    except OutOfRuns:
                        out_of_runs = True
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if self.state.wanted:
            raise OutOfRuns

    def _probe(self, cell: Cell) -> Observation:
        known = self.observations.get(cell)
        if known is None:
            self.lab.store.add_visit(self.key, self.terrain.versions(cell))
        return self.observe(cell, len(known.runs) + 1 if known else 1)

    def _record(self, cell: Cell, observation: Observation) -> None:
        if observation.runs or observation.hole:
            self.observations[cell] = observation
            runs = zip(observation.outcomes, observation.runs)
            self._matched[cell] = any(outcome.failed and matches(self.match, outcome, run) for outcome, run in runs)

    def _take_stock(self) -> None:
        names = common_names(self.observations.values())
        self.evidence = {
            cell: seen.tally._replace(outcome=names[seen.outcome]) if seen.outcome in names else seen.tally
            for cell, seen in self.observations.items()
        }
        sought = {tally.outcome for cell, tally in self.evidence.items() if self._matched[cell]}
        self.ignored = frozenset(tally.outcome for tally in self.evidence.values() if tally.outcome.failed) - sought
        self.state = survey(self.terrain, self.evidence, self.strategy, self.ignored)

    def _is_slow(self) -> bool:
        seconds = [tally.seconds for tally in self.evidence.values() if tally.runs]
        return bool(seconds) and statistics.median(seconds) >= _WORTH_GUESSING_SECONDS

    def _report_progress(self) -> None:
        listener, runnable = self.lab.listener, self.terrain.runnable
        settled = sum(mask.bit_count() for mask in self.state.regions.values())
        if settled < runnable.bit_count():
            listener.phase(f"Searching: {settled} of {runnable.bit_count()} cells placed")
        else:
            listener.phase(f"Checking: {len(self.evidence)} of {runnable.bit_count()} cells tried")
        for axis, before, after, _ in self.state.edges:
            if (axis, after[axis]) not in self._announced:
                self._announced.add((axis, after[axis]))
                change = change_between(self.evidence[before].outcome, self.evidence[after].outcome)
                name, labels = self.terrain.names[axis], self.terrain.labels[axis]
                listener.announce(
                    f"so far: it {change} at {name} {labels[before[axis]]:.16} -> {labels[after[axis]]:.16}"
                )

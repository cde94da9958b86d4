"""Letting runs decide which draft shows a report's bug, and between which releases."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vbisect.judges.observation import Observation
from vbisect.triage.cell_finder import CellFinder
from vbisect.triage.contrast_search import ContrastSearch, Reproduced
from vbisect.triage.direction import Direction, direction_of
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.matching import FailureMatch, match_for_draft, surely_shows_bug
from vbisect.triage.misses import (
    fails_with_any_release,
    output_without_reference,
    reason_for_miss,
    unclear_direction,
    what_is_lacking,
)
from vbisect.triage.reading.symptom import Draft, Symptom, error_in
from vbisect.triage.repairs import expecting_exception, repaired, with_exception_as_result, within_budget

_TRIES_FOR_A_CRASH = 3
_MOST_REPORTED_CELLS = 3
_MOST_TRIED_ELSEWHERE = 2
_MATCHES_NOTHING = "(?!)"


class Candidate(NamedTuple):
    """A draft, and the cells in which the report says that its bug shows."""

    runner: DraftRunner
    cells: Sequence[DraftCell]


class Miss(NamedTuple):
    """A try of a draft in a cell, and what to tell the user and to ask the reporter if nothing comes of it."""

    reason: str
    question: str
    runner: DraftRunner
    cell: DraftCell
    showed_bug: bool = False
    contrast: DraftCell | None = None  # another cell whose behaviour is worth showing beside this one's


@dataclass
class Reproduction:
    """The attempt to reproduce one report."""

    symptom: Symptom
    cell_finder: CellFinder
    misses: list[Miss] = field(default_factory=list)
    _is_unclear: bool = False  # which of two behaviours the report complains of

    @property
    def _search(self) -> ContrastSearch:
        """Return what looks for the second cell."""
        return ContrastSearch(self.symptom, self.cell_finder)

    def find(self, candidates: Iterable[Candidate]) -> Reproduced | Miss | None:
        """Return the first draft that shows the bug in one cell and passes in another, or else the nearest miss.

        It is None if there was no draft at all.
        """
        found = self._first_reproduction(candidates)
        if not isinstance(found, Reproduced):
            return found
        runner, bad, good, _ = found
        message = runner.observe(bad).message
        if self._may_assert_the_bug(bad, message):
            unclear = unclear_direction(str(bad), str(good), message)
            return Miss(*unclear, runner, good, showed_bug=True, contrast=bad)
        return found

    def _may_assert_the_bug(self, bad: DraftCell, message: str) -> bool:
        """Return whether a failed `assert` may state the wrong result, so that the release in which it fails is fixed.

        That is ruled out if the report quotes the failure, or calls that release bad.
        """
        if "AssertionError" not in message or self.symptom.exceptions or self.cell_finder.is_called_bad(bad):
            return False
        day = self.cell_finder.day
        is_after_report = any(day and release.day and release.day > day for release in bad.axes.values())
        return is_after_report or not self.symptom.is_regression

    def _first_reproduction(self, candidates: Iterable[Candidate]) -> Reproduced | Miss | None:
        """Return the first draft that fails as described in one cell and passes in another, or the nearest miss."""
        passing: dict[Draft, Miss] = {}
        has_hung = False
        for runner, cells in candidates:
            if has_hung and not runner.draft.origin:
                continue  # as a server or a window does, in each of its drafts
            for cell in self._cells_to_try(runner, cells):
                if self._showed_on_another_python(cell):
                    continue
                runner = repaired(runner, cell, self.symptom)
                runner = within_budget(runner, cell, self.symptom)
                if reproduced := self._try(runner, cell):
                    return reproduced.with_imports()
                if self._is_unclear:
                    return self.misses[0]
                observation = runner.observe(cell)
                if observation.outcome.passed:
                    passing.setdefault(runner.draft, self.misses[-1])
                elif observation.outcome.kind == "timeout" and "hang" not in self.symptom.complaints:
                    has_hung = True
                    break
                elif fails_with_any_release(runner.draft, observation):
                    break
        for miss in self.misses:
            if miss.showed_bug:
                return self._with_later_error(miss) or miss
        return self._last_resort(list(passing.values())) or next(iter(self.misses), None)

    def _showed_on_another_python(self, cell: DraftCell) -> bool:
        """Return whether the cell's releases gave the quoted error or output on another Python already."""
        others = [miss for miss in self.misses if miss.cell.labels == cell.labels and miss.cell.python != cell.python]
        return any(miss.showed_bug or self._search.prints_a_quote(miss.runner, miss.cell) for miss in others)

    def _with_later_error(self, miss: Miss) -> Reproduced | None:
        """Return a reproduction in which the quoted error gives way to another, for a draft that no release passes."""
        draft = miss.runner.draft
        match = match_for_draft(self.symptom, draft, miss.runner.observe(miss.cell))
        if not (match and self.symptom.exceptions) or draft.origin or draft.archive or self.symptom.wants_error:
            return None
        if changed := self._search.later_error(miss.runner, miss.cell, match):
            return changed.with_imports()
        return None

    def _last_resort(self, passing: Sequence[Miss]) -> Reproduced | Miss | None:
        """Return what comes of drafts that pass where the report says that its bug is, or None if nothing does."""
        for miss in passing:
            is_called_good = self.cell_finder.is_called_good(miss.cell)
            if not is_called_good and self._search.prints_a_quote(miss.runner, miss.cell):
                if changed := self._search.later_change(miss.runner, miss.cell):
                    return changed.with_imports()
                if not self.symptom.exceptions:
                    return self._beside_the_newest(miss)
        worth_it = [miss for miss in passing if not miss.runner.draft.is_guess]
        for miss in worth_it[:_MOST_TRIED_ELSEWHERE]:
            if reproduced := self._search.elsewhere(miss.runner, miss.cell):
                return reproduced.with_imports()
        return None

    def _beside_the_newest(self, miss: Miss) -> Miss:
        """Return the miss of a draft that prints what the report quotes, beside the newest release's output."""
        contrasts = self.cell_finder.contrasts(miss.runner, miss.cell)
        newest = next((contrast.good for contrast in reversed(contrasts) if contrast.is_good_newer), None)
        reason, question = output_without_reference(str(miss.cell))
        return miss._replace(reason=reason, question=question, contrast=newest)

    def _cells_to_try(self, runner: DraftRunner, reported_cells: Sequence[DraftCell]) -> Iterator[DraftCell]:
        """Yield each reported cell; and before it, if that differs, the same holding fewer packages."""
        for cell in reported_cells[:_MOST_REPORTED_CELLS]:
            loosened = self.cell_finder.loosened(runner, cell)
            if loosened != cell:
                yield loosened
            yield cell

    def _try(self, runner: DraftRunner, cell: DraftCell) -> Reproduced | None:
        """Return a reproduction that starts from one draft in one cell, or None. The try is recorded as a miss."""
        observation = self._run(runner, cell)
        if lack := what_is_lacking(runner.draft, observation):
            self.misses.append(Miss(*lack, runner, cell))
            return None
        match = match_for_draft(self.symptom, runner.draft, observation)
        shows_bug = match is not None and match.is_sure
        where = f"{cell} on Python {cell.python.short_version}"
        reason = reason_for_miss(runner.draft, observation, where, shows_bug=shows_bug)
        self.misses.append(Miss(*reason, runner, cell, shows_bug))
        if observation.outcome.is_hole:
            return None
        direction, raising, passing = self._direction(runner, cell, observation, shows_bug=shows_bug)
        if direction == "lost" and (lost := self._with_error_lost(runner, raising, passing)):
            return lost
        if direction in ("lost", "unclear") and not runner.draft.fallback:
            unclear = unclear_direction(str(raising), str(passing), runner.observe(raising).message)
            self.misses.insert(0, Miss(*unclear, runner, passing, showed_bug=True, contrast=raising))
            self._is_unclear = True
            return None
        if self.cell_finder.is_called_good(cell) and not shows_bug:
            return None

        reproduced = None
        if match:
            reproduced = self._search.passing_release(
                runner.with_keys(match=match.pattern), cell, match, may_be_fixed=direction != "unfixed"
            )
        if not reproduced and observation.outcome.kind in ("pass", "timeout"):
            reproduced = self._search.difference(runner, cell)
        return reproduced or self._try_more_leniently(runner, cell, observation, match)

    def _direction(
        self, runner: DraftRunner, cell: DraftCell, observation: Observation, *, shows_bug: bool
    ) -> tuple[Direction, DraftCell, DraftCell]:
        """Run the other releases that the report names. Return which way round it is, and the two cells that tell.

        In the first of those an older release raises the error, and in the second a newer one passes.
        """
        if runner.draft.only_fails:
            return "error", cell, cell
        (release,) = cell.axes.values()
        suspect = self.cell_finder.suspects[release.name]
        installable = runner.probe.installable(release.name, cell.python)
        named = [other for other in suspect.reported if other in installable]
        pairs = []
        if shows_bug:
            pairs = [(release, newer) for newer in named if newer.version > release.version]
        elif observation.outcome.passed and (self.symptom.exceptions or self.symptom.named):
            pairs = [(older, release) for older in named if older.version < release.version]
        for older, newer in pairs[:_MOST_REPORTED_CELLS]:
            raised = runner.observe(cell.at(older))
            kind = getattr(error_in(raised.message), "kind", "")
            is_reported = surely_shows_bug(self.symptom, runner.draft, raised)
            if self.symptom.wants_error and kind in self.symptom.named:
                is_reported = True
            if raised.outcome.kind == "fail" and is_reported and runner.observe(cell.at(newer)).outcome.passed:
                return direction_of(self.symptom, suspect, older, newer, kind), cell.at(older), cell.at(newer)
        return "error", cell, cell

    def _with_error_lost(self, runner: DraftRunner, raising: DraftCell, passing: DraftCell) -> Reproduced | None:
        """Return the reproduction of a report that wants the error which an older release raises, or None."""
        error = error_in(runner.observe(raising).message)
        if error is None or runner.draft.fallback:
            return None
        expecting = expecting_exception(runner, error.kind)
        if expecting.observe(raising).outcome.passed and expecting.observe(passing).is_wanted_failure:
            return Reproduced(expecting, passing, raising)
        return None

    def _run(self, runner: DraftRunner, cell: DraftCell) -> Observation:
        """Return what a draft shows in a cell, after several runs if the bug may not show in each."""
        probe = runner.probe
        probe.listener.phase(f"Trying a draft with {cell}")
        tries = runner.matrix.repeat
        if "crash" in self.symptom.complaints:
            tries = max(tries, _TRIES_FOR_A_CRASH)
        if tries > 1:
            return probe.confirm(runner.with_imports(cell).request, tries)
        return runner.observe(cell)

    def _try_more_leniently(
        self, runner: DraftRunner, cell: DraftCell, observation: Observation, match: FailureMatch | None
    ) -> Reproduced | None:
        """Return a reproduction in which a command's exit status, or a named exception, is no failure; or None."""
        if runner.draft.fallback:
            if observation.outcome.kind not in ("pass", "fail"):
                return None
            return self._search.difference(dataclasses.replace(runner, draft=runner.draft.fallback), cell)
        if not self.symptom.named or runner.draft.origin:
            return None
        if match:
            return self._try_exception_as_result(runner, cell, match.pattern)
        if observation.outcome.passed and self.symptom.wants_error:  # and it names no release that raised
            return self._try_exception_as_result(runner, cell, _MATCHES_NOTHING)
        return None

    def _try_exception_as_result(self, runner: DraftRunner, cell: DraftCell, pattern: str) -> Reproduced | None:
        """Return a reproduction in which the release that is said to work may raise what the report names, or None."""
        reported = [contrast for contrast in self.cell_finder.contrasts(runner, cell) if contrast.is_reported]
        if not reported:
            return None
        with_good_release = runner.with_keys(match=pattern).observe(reported[0].good)
        if lenient := with_exception_as_result(runner, with_good_release, self.symptom):
            return self._try(lenient, cell)
        return None

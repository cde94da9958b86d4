"""Letting runs decide which draft shows a report's bug, and between which releases."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vbisect.judges.observation import Observation
from vbisect.judges.signatures import exited_by_choice
from vbisect.model.repro import Compare
from vbisect.triage.cell_finder import CellFinder, Contrast
from vbisect.triage.comparison import runner_telling_apart
from vbisect.triage.direction import Direction, direction_of
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.later_pythons import fix_on_a_later_python
from vbisect.triage.matching import FailureMatch, match_failure
from vbisect.triage.misses import (
    fails_with_any_release,
    output_without_reference,
    reason_for_miss,
    unclear_direction,
    what_is_lacking,
)
from vbisect.triage.output_change import ReportedSides
from vbisect.triage.reading.symptom import Draft, Symptom, error_in
from vbisect.triage.repairs import expecting_exception, lengthened, repaired, with_exception_as_result, within_budget

_TRIES_FOR_A_CRASH = 3
_MOST_REPORTED_CELLS = 3
_MOST_TRIED_ELSEWHERE = 2
_MATCHES_NOTHING = "(?!)"


class Reproduced(NamedTuple):
    """A draft, a cell in which it shows the reported bug, and one in which it passes."""

    runner: DraftRunner
    bad: DraftCell
    good: DraftCell

    def with_imports(self) -> "Reproduced":
        """Return the same, with cells that install what the draft imports."""
        return self._replace(bad=self.runner.with_imports(self.bad), good=self.runner.with_imports(self.good))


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

    def find(self, runners: Iterable[DraftRunner], reported_cells: Sequence[DraftCell]) -> Reproduced | Miss:
        """Return the first draft that shows the bug in one cell and passes in another, or else the nearest miss."""
        found = self._first_reproduction(runners, reported_cells)
        if isinstance(found, Miss):
            return self._with_newest_output(found)
        runner, bad, good = found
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

    def _with_newest_output(self, miss: Miss) -> Miss:
        """Return a miss that says so if the draft prints what the report quotes, beside the newest release's output."""
        observation = miss.runner.observe(miss.cell)
        if miss.contrast or not (observation.outcome.passed and observation.run):
            return miss
        printed = observation.run.stdout.strip()
        if self.symptom.exceptions or not self.symptom.quotes(printed.rpartition("\n")[2]):
            return miss
        contrasts = self.cell_finder.contrasts(miss.runner, miss.cell)
        newest = next((contrast.good for contrast in reversed(contrasts) if contrast.is_good_newer), None)
        reason, question = output_without_reference(str(miss.cell))
        return miss._replace(reason=reason, question=question, contrast=newest)

    def _first_reproduction(
        self, runners: Iterable[DraftRunner], reported_cells: Sequence[DraftCell]
    ) -> Reproduced | Miss:
        """Return the first draft that fails as described in one cell and passes in another, or the nearest miss."""
        passing: dict[Draft, tuple[DraftRunner, DraftCell]] = {}
        for runner in runners:
            for cell in self._cells_to_try(runner, reported_cells):
                runner = repaired(runner, cell, self.symptom)
                runner = within_budget(runner, cell, self.symptom)
                if reproduced := self._try(runner, cell):
                    return reproduced.with_imports()
                if self._is_unclear:
                    return self.misses[0]
                observation = runner.observe(cell)
                if observation.outcome.passed:
                    passing.setdefault(runner.draft, (runner, cell))
                elif self._is_hopeless(runner.draft, observation):
                    break
        for miss in self.misses:
            if miss.showed_bug:
                return miss
        first_miss = self.misses[0]
        for runner, cell in list(passing.values())[:_MOST_TRIED_ELSEWHERE]:
            if reproduced := self._try_elsewhere(runner, cell):
                return reproduced.with_imports()
        return first_miss

    def _cells_to_try(self, runner: DraftRunner, reported_cells: Sequence[DraftCell]) -> Iterator[DraftCell]:
        """Yield each reported cell; and before it, if that differs, the same holding fewer packages."""
        for cell in reported_cells[:_MOST_REPORTED_CELLS]:
            loosened = self.cell_finder.loosened(runner, cell)
            if loosened != cell:
                yield loosened
            yield cell

    def _is_hopeless(self, draft: Draft, observation: Observation) -> bool:
        """Return whether a draft failed so that it is not worth trying in another cell."""
        is_unreported_hang = observation.outcome.kind == "timeout" and "hang" not in self.symptom.complaints
        return is_unreported_hang or fails_with_any_release(draft, observation)

    def _try(self, runner: DraftRunner, cell: DraftCell) -> Reproduced | None:
        """Return a reproduction that starts from one draft in one cell, or None. The try is recorded as a miss."""
        observation = self._run(runner, cell)
        if lack := what_is_lacking(runner.draft, observation):
            self.misses.append(Miss(*lack, runner, cell))
            return None
        match = match_failure(self.symptom, observation)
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
            reproduced = self._find_passing_release(
                runner.with_keys(match=match.pattern), cell, match, may_be_fixed=direction != "unfixed"
            )
        if not reproduced and observation.outcome.kind in ("pass", "timeout"):
            reproduced = self._find_difference(runner, cell)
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
            is_reported = self._shows_bug(raised) or (self.symptom.wants_error and kind in self.symptom.named)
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
            return self._find_difference(dataclasses.replace(runner, draft=runner.draft.fallback), cell)
        if not self.symptom.named:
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

    def _find_passing_release(
        self, runner: DraftRunner, cell: DraftCell, match: FailureMatch, *, may_be_fixed: bool = True
    ) -> Reproduced | None:
        """Return the failing cell with one that passes, which proves that the packages are at fault; or None."""
        symptom = self.symptom
        is_command = runner.draft.fallback is not None
        is_vague_regression = symptom.is_regression and not symptom.exceptions and not self.cell_finder.bracketed
        may_be_unreported = match.is_sure or is_vague_regression
        # What a command complains of may be just what the reporter wants of it.
        may_be_wanted = symptom.wants_error or (is_command and _is_complaint(runner.observe(cell)))
        may_be_a_fix = may_be_fixed and match.is_sure and not may_be_wanted
        if match.is_sure and self.cell_finder.blames_python and (by_python := self._on_older_python(runner, cell)):
            return by_python
        for rank, contrast in enumerate(self.cell_finder.contrasts(runner, cell)):
            if not contrast.is_reported and not may_be_unreported:
                continue
            if contrast.is_good_newer and not may_be_a_fix:
                continue
            runner.probe.listener.phase(f"Looking for a release that passes: {contrast.good}")
            observation = runner.probe.confirm(runner.with_imports(contrast.good).request)
            if observation.outcome.passed and runner.observe(contrast.bad).is_wanted_failure:
                return Reproduced(runner, contrast.bad, contrast.good)
            fails_otherwise = observation.outcome.failed and not observation.is_wanted_failure
            if rank == 0 and fails_otherwise and (is_command or with_exception_as_result(runner, observation, symptom)):
                return None  # as with a linter, which exits 1 whenever it has something to say
        if runner.draft.archive or not (match.is_sure and self.cell_finder.pythons):
            return None
        later = None
        if may_be_a_fix:
            later = fix_on_a_later_python(runner.probe, runner.with_imports(cell), self.cell_finder.python_for)
        if later:
            return Reproduced(runner, *later)
        return self._on_older_python(runner, cell)

    def _on_older_python(self, runner: DraftRunner, cell: DraftCell) -> Reproduced | None:
        """Return the failing cell with the same releases on an older Python, if they pass there; or None."""
        for older in self.cell_finder.on_older_pythons(cell):
            runner.probe.listener.phase(f"Trying {cell} on Python {older.python.short_version}")
            if runner.probe.confirm(runner.with_imports(older).request).outcome.passed:
                return Reproduced(runner, cell, older)
        return None

    def _find_difference(self, runner: DraftRunner, cell: DraftCell) -> Reproduced | None:
        """Return two cells that differ in output, time or memory as the report describes, or None."""
        passes = runner.observe(cell).outcome.passed
        contrasts = self.cell_finder.contrasts(runner, cell)
        if runner.draft.archive or runner.draft.only_fails:
            return None
        # A difference has no direction of its own: only the report can say which side is the bad one.
        contrasts = [contrast for contrast in contrasts if not self.cell_finder.is_called_bad(contrast.good)]
        reported = [contrast for contrast in contrasts if contrast.is_reported]
        for compare in self.symptom.comparisons:
            if compare == "output" and not passes:
                continue
            if reproduced := self._compare(compare, runner, cell, reported or contrasts):
                return reproduced
        return None

    def _compare(
        self, compare: Compare, runner: DraftRunner, cell: DraftCell, contrasts: Sequence[Contrast]
    ) -> Reproduced | None:
        """Return the first of the contrasts whose cells differ in that one respect as reported, or None."""
        if compare == "time":
            if not self.symptom.is_of_imports:
                runner = lengthened(runner, cell)
            # Most packages get quicker some day, which fixes nothing that was reported.
            contrasts = [contrast for contrast in contrasts if contrast.is_reported or not contrast.is_good_newer]
        for contrast in contrasts:
            runner.probe.listener.phase(f"Comparing its {compare} with that of {contrast.good}")
            sides = self._reported_sides(contrast)
            if comparing := runner_telling_apart(runner, compare, contrast.good, contrast.bad, self.symptom, sides):
                return Reproduced(comparing, contrast.bad, contrast.good)
            if compare == "time" and runner.observe(contrast.good).outcome.kind == "timeout":
                break
        return None

    def _reported_sides(self, contrast: Contrast) -> ReportedSides:
        """Return which of a contrast's two releases the report speaks of."""
        if contrast.is_reported:
            return "both"
        if self.cell_finder.is_called_bad(contrast.bad):
            return "bad"
        return "neither"

    def _try_elsewhere(self, runner: DraftRunner, passing_cell: DraftCell) -> Reproduced | None:
        """Return a reproduction in another cell than the reported one, or None.

        That one passes, so the reporter had some other release than the one of its day.
        """
        if not self.symptom.exceptions and not {"crash", "hang", "failure"} & self.symptom.complaints:
            return None
        if self.symptom.wants_error:  # some release that raises it would be taken for the bad one
            return None
        probe = runner.probe
        passing_versions = runner.observe(passing_cell).packages
        for bad in self.cell_finder.alternatives(runner, passing_cell, self._shows_bug):
            probe.listener.phase(f"Trying a draft with {bad}")
            match = match_failure(self.symptom, runner.observe(bad))
            if match is None or not match.is_sure:
                continue
            matching_runner = runner.with_keys(match=match.pattern)
            if bad.axes.keys() == passing_cell.axes.keys():
                nearer = self._find_passing_release(matching_runner, bad, match)
                if nearer:
                    return nearer
            good = bad.at(*(probe.release(name, passing_versions[name]) for name in bad.axes))
            is_unseen_fix = bad.axes.keys() == passing_cell.axes.keys() and good.is_newer_than(bad)
            if is_unseen_fix and self.cell_finder.is_called_bad(good):
                continue  # the release complained of was not seen to be bad, so it fixes nothing
            if matching_runner.observe(good).outcome.passed:
                return Reproduced(matching_runner, bad, good)
        return None

    def _shows_bug(self, observation: Observation) -> bool:
        """Return whether a run surely failed as the report describes."""
        match = match_failure(self.symptom, observation)
        return match is not None and match.is_sure


def _is_complaint(observation: Observation) -> bool:
    """Return whether the cell failed because its command chose to exit with an error."""
    if observation.run is None or observation.outcome.kind != "fail":
        return False
    return exited_by_choice(observation.run)

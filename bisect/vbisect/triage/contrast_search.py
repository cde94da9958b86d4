"""From a cell in which a draft shows a report's bug, to one in which it does not."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from vbisect.judges.observation import Observation
from vbisect.judges.output import output_of
from vbisect.judges.signatures import exited_by_choice
from vbisect.model.repro import Compare
from vbisect.triage.cell_finder import CellFinder, Contrast
from vbisect.triage.comparison import runner_telling_apart
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.later_pythons import fix_on_a_later_python
from vbisect.triage.matching import FailureMatch, match_for_draft, surely_shows_bug
from vbisect.triage.output_change import ReportedSides, quoted_lines
from vbisect.triage.reading.symptom import Symptom
from vbisect.triage.repairs import forgiving_exception, lengthened, with_exception_as_result
from vbisect.triage.reported_part import deliberate_error


class Reproduced(NamedTuple):
    """A draft, a cell in which it shows the reported bug, and one in which it passes."""

    runner: DraftRunner
    bad: DraftCell
    good: DraftCell
    instead: Observation | None = None  # what the good cell does, if that is just other, and nobody has called it right

    def with_imports(self) -> "Reproduced":
        """Return the same, with cells that install what the draft imports."""
        return self._replace(bad=self.runner.with_imports(self.bad), good=self.runner.with_imports(self.good))


@dataclass(frozen=True)
class ContrastSearch:
    """Looks for the second cell of a reproduction."""

    symptom: Symptom
    cell_finder: CellFinder

    def passing_release(
        self, runner: DraftRunner, cell: DraftCell, match: FailureMatch, *, may_be_fixed: bool = True
    ) -> Reproduced | None:
        """Return the failing cell with one that passes, which proves that the packages are at fault; or None."""
        symptom = self.symptom
        finder = self.cell_finder
        is_command = runner.draft.fallback is not None
        is_vague_regression = symptom.is_regression and symptom.foretells_failure and not symptom.exceptions
        is_the_bug = match.is_sure or (match.is_likely and not finder.bracketed)
        may_be_unreported = is_the_bug or (is_vague_regression and not finder.bracketed)
        # What a command complains of may be just what the reporter wants of it.
        may_be_wanted = symptom.wants_error or (is_command and _is_complaint(runner.observe(cell)))
        may_be_a_fix = may_be_fixed and is_the_bug and not may_be_wanted
        if match.is_sure and finder.blames_python and (by_python := self._on_older_python(runner, cell)):
            return by_python
        contrasts: Iterable[Contrast] = finder.contrasts(runner, cell)
        if may_be_a_fix:
            contrasts = itertools.chain(contrasts, finder.before_the_newest(runner, cell))
        for rank, contrast in enumerate(contrasts):
            if not contrast.is_reported and not may_be_unreported:
                continue
            if contrast.is_good_newer and not may_be_a_fix:
                continue
            runner.probe.listener.phase(f"Looking for a release that passes: {contrast.good}")
            observation = runner.probe.confirm(runner.with_imports(contrast.good).request)
            if observation.outcome.passed and runner.observe(contrast.bad).is_wanted_failure:
                return Reproduced(runner, contrast.bad, contrast.good)
            if runner.draft.expects and observation.is_wanted_failure and finder.is_called_good(contrast.good):
                return None  # then what the draft checks is not what the reporter saw change
            fails_otherwise = observation.outcome.failed and not observation.is_wanted_failure
            if rank == 0 and fails_otherwise and (is_command or with_exception_as_result(runner, observation, symptom)):
                return None  # as with a linter, which exits 1 whenever it has something to say
        if runner.draft.archive or runner.draft.expects or not (match.is_sure and finder.pythons):
            return None
        later = None
        if may_be_a_fix:
            later = fix_on_a_later_python(runner.probe, runner.with_imports(cell), finder.python_for)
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

    def difference(self, runner: DraftRunner, cell: DraftCell) -> Reproduced | None:
        """Return two cells that differ in output, time or memory as the report describes, or None."""
        if runner.draft.archive or runner.draft.only_fails:
            return None
        passes = runner.observe(cell).outcome.passed
        # A difference has no direction of its own: only the report can say which side is the bad one.
        contrasts = self._not_called_bad(self.cell_finder.contrasts(runner, cell))
        reported = [contrast for contrast in contrasts if contrast.is_reported]
        for compare in self.symptom.comparisons:
            if compare == "output" and not passes:
                continue
            if runner.draft.is_guess and not (compare == "output" and self.prints_a_quote(runner, cell)):
                continue
            candidates: Iterable[Contrast] = reported or contrasts
            if compare == "output" and not reported:
                if not (self.prints_a_quote(runner, cell) or self.symptom.expected_values.strip()):
                    continue  # then nothing tells the bug from any other difference
                older = [contrast for contrast in contrasts if not contrast.is_good_newer]
                candidates = itertools.chain(older, self._later_ones(runner, cell), contrasts[len(older) :])
            if reproduced := self._compare(compare, runner, cell, candidates):
                return reproduced
        return None

    def prints_a_quote(self, runner: DraftRunner, cell: DraftCell) -> bool:
        """Return whether a draft passes in a cell, and prints a line that the report quotes."""
        observation = runner.observe(cell)
        if not (observation.outcome.passed and observation.run):
            return False
        return bool(quoted_lines(self.symptom, runner.draft.script, output_of(observation.run)))

    def later_change(self, runner: DraftRunner, cell: DraftCell) -> Reproduced | None:
        """Return the cell with the nearest later one that no longer prints what the report complains of, or None."""
        for contrast in self._up_to_the_newest(runner, cell):
            runner.probe.listener.phase(f"Comparing its output with that of {contrast.good}")
            if comparing := runner_telling_apart(runner, "output", contrast.good, contrast.bad, self.symptom, "any"):
                return Reproduced(comparing, contrast.bad, contrast.good, instead=runner.observe(contrast.good))
        return None

    def later_error(self, runner: DraftRunner, cell: DraftCell, match: FailureMatch) -> Reproduced | None:
        """Return the cell with the nearest later one that raises another error on purpose, or None.

        Many a fix is a proper error in place of a stray one.
        """
        runner = runner.with_keys(match=match.pattern)
        seen = runner.observe(cell)
        for contrast in self._up_to_the_newest(runner, cell):
            kind = deliberate_error(seen, runner.observe(contrast.good))
            if not kind:
                continue
            forgiving = forgiving_exception(runner, kind)
            if forgiving.observe(contrast.good).outcome.passed and forgiving.observe(cell).is_wanted_failure:
                return Reproduced(forgiving, cell, contrast.good, instead=runner.observe(contrast.good))
        return None

    def _up_to_the_newest(self, runner: DraftRunner, cell: DraftCell) -> list[Contrast]:
        """Return the later releases that are worth a run, the nearest first and the newest last."""
        newest = self._not_called_bad(self.cell_finder.later(runner, cell)[-1:])
        return [*self._later_ones(runner, cell), *newest]

    def _later_ones(self, runner: DraftRunner, cell: DraftCell) -> Iterator[Contrast]:
        """Yield releases before the newest, the nearest first. The newest may print the right thing in another form."""
        yield from self._not_called_bad(self.cell_finder.before_the_newest(runner, cell))

    def _not_called_bad(self, contrasts: Iterable[Contrast]) -> list[Contrast]:
        """Return the contrasts whose good cell the report does not complain of."""
        return [contrast for contrast in contrasts if not self.cell_finder.is_called_bad(contrast.good)]

    def _compare(
        self, compare: Compare, runner: DraftRunner, cell: DraftCell, contrasts: Iterable[Contrast]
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

    def elsewhere(self, runner: DraftRunner, passing_cell: DraftCell) -> Reproduced | None:
        """Return a reproduction in another cell than the reported one, or None.

        That one passes, so the reporter had some other release than the one of its day.
        """
        is_of_failure = self.symptom.exceptions or {"crash", "hang", "failure"} & self.symptom.complaints
        if not is_of_failure or self.symptom.wants_error:  # a release that raises a wanted error is no bad one
            return None

        shows_bug = functools.partial(surely_shows_bug, self.symptom, runner.draft)
        probe = runner.probe
        passing_versions = runner.observe(passing_cell).packages
        for bad in self.cell_finder.alternatives(runner, passing_cell, shows_bug):
            probe.listener.phase(f"Trying a draft with {bad}")
            match = match_for_draft(self.symptom, runner.draft, runner.observe(bad))
            if match is None or not match.is_sure:
                continue
            matching_runner = runner.with_keys(match=match.pattern)
            if bad.axes.keys() == passing_cell.axes.keys():
                nearer = self.passing_release(matching_runner, bad, match)
                if nearer:
                    return nearer
            good = bad.at(*(probe.release(name, passing_versions[name]) for name in bad.axes))
            is_unseen_fix = bad.axes.keys() == passing_cell.axes.keys() and good.is_newer_than(bad)
            if is_unseen_fix and self.cell_finder.is_called_bad(good):
                continue  # the release complained of was not seen to be bad, so it fixes nothing
            if matching_runner.observe(good).outcome.passed:
                return Reproduced(matching_runner, bad, good)
        return None


def _is_complaint(observation: Observation) -> bool:
    """Return whether the cell failed because its command chose to exit with an error."""
    if observation.run is None or observation.outcome.kind != "fail":
        return False
    return exited_by_choice(observation.run)
